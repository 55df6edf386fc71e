// RUN: dtf-opt %s --dtf-flatten-scopes | FileCheck %s --implicit-check-not=dtf.scope

// The inner request wins part by part, and a branch's request goes to its ops.
// CHECK: dtf.neg %{{.+}} on "/job:ps/task:1/device:CPU:0" with "g"
// CHECK: dtf.abs %{{.+}} on "/job:worker/task:1/device:GPU:2" with "g"
// CHECK: dtf.if %{{[a-z0-9]+}} :
// CHECK: dtf.print "inside" on "/job:ps/task:3/device:CPU:0"
func.func @nested(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %y = dtf.scope on "/job:ps/cpu:0" with "g" : (tensor<f32>) {
    %0 = dtf.scope on "/task:1" : (tensor<f32>) {
      %1 = dtf.neg %x : tensor<f32>
      %2 = dtf.abs %1 on "/job:worker/gpu:2" : tensor<f32>
      dtf.yield %2 : tensor<f32>
    }
    dtf.if %p on "/task:3" : () {
      dtf.print "inside"
    } else {
    }
    dtf.yield %0 : tensor<f32>
  }
  return %y : tensor<f32>
}
