// One variable on a parameter server. One worker's loss pulls it toward 100 and another's toward 120,
// so it settles at 110:
//
//   dtf-run examples/two_losses.mlir --cluster=examples/cluster.json --steps=200

// RUN: %cluster %t.json ps=1 worker=2
// RUN: dtf-run %s --cluster=%t.json --steps=200 | FileCheck %s
// CHECK: x = 110{{$}}

// A run that starts its own tasks calls this first.
func.func @init() {
  %variable = dtf.variable "x" on "/job:ps" : tensor<f32>
  %zero = dtf.constant dense<0.0> : tensor<f32>
  dtf.assign %variable, %zero : tensor<f32>
  return
}

// The gradient of (x - goal)^2.
func.func private @gradient(%x: tensor<f32>, %goal: tensor<f32>) -> tensor<f32> {
  %error = dtf.sub %x, %goal : tensor<f32>
  %gradient = dtf.add %error, %error : tensor<f32>
  return %gradient : tensor<f32>
}

func.func @main() -> tensor<f32> {
  %variable = dtf.variable "x" on "/job:ps" : tensor<f32>
  %before, %read = dtf.read %variable : tensor<f32>

  %first = dtf.scope on "/job:worker/task:0" : (tensor<f32>) {
    %goal = dtf.constant dense<100.0> : tensor<f32>
    %result = func.call @gradient(%before, %goal) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    dtf.yield %result : tensor<f32>
  }
  %second = dtf.scope on "/job:worker/task:1" : (tensor<f32>) {
    %goal = dtf.constant dense<120.0> : tensor<f32>
    %result = func.call @gradient(%before, %goal) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    dtf.yield %result : tensor<f32>
  }

  // Ops on one variable follow program order, so the second read sees the update.
  %rate = dtf.constant dense<0.15> : tensor<f32>
  %total = dtf.add %first, %second on "/job:ps" : tensor<f32>
  %change = dtf.mul %total, %rate on "/job:ps" : tensor<f32>
  dtf.assign_sub %variable, %change : tensor<f32>
  %x, %reread = dtf.read %variable : tensor<f32>
  return %x : tensor<f32>
}
