// RUN: dtf-opt %s --split-input-file --dtf-overlap-steps --verify-diagnostics | FileCheck %s

// What is written takes turns, with all its uses. What is only read does not.
// CHECK-LABEL: func.func @written
// CHECK-SAME: dtf.steps_in_flight = 3
// CHECK: dtf.read %{{[^ ]+}} : tensor<f32>
// CHECK: %[[TURN:.+]] = dtf.take_turn 0
// CHECK: %{{.+}}, %[[READ:.+]] = dtf.read %{{.+}} after(%[[TURN]])
// CHECK: %[[WRITE:.+]] = dtf.assign %{{.+}} after(%[[READ]], %[[TURN]])
// CHECK: dtf.pass_turn 0 after(%[[READ]], %[[WRITE]])
func.func @written() attributes {dtf.device = #dtf.device<"/job:a/replica:0/task:0/device:CPU:0">, dtf.partitions = [@other]} {
  %frozen = dtf.variable "frozen" : tensor<f32>
  %v = dtf.variable "v" : tensor<f32>
  %x, %t = dtf.read %frozen : tensor<f32>
  %y, %read = dtf.read %v : tensor<f32>
  %done = dtf.assign %v, %x after(%read) : tensor<f32>
  return
}

// A loop holds its turn until it has ended.
// CHECK-LABEL: func.func private @other
// CHECK: %[[TURN:.+]] = dtf.take_turn 1
// CHECK: %[[LOOP:.+]] = dtf.while
// CHECK: dtf.random_uniform after(%[[TURN]])
// CHECK: dtf.pass_turn 1 after(%[[LOOP]])
func.func private @other() attributes {dtf.device = #dtf.device<"/job:b/replica:0/task:0/device:CPU:0">} {
  %half = dtf.constant dense<0.5> : tensor<f32>
  dtf.while() : () -> () {
    %x, %t = dtf.random_uniform : tensor<f32>
    %goes_on = dtf.compare lt %x, %half : (tensor<f32>, tensor<f32>) -> tensor<i1>
    dtf.condition(%goes_on)
  } do {
    dtf.yield
  }
  return
}

// -----

// Each GPU is a stage.
// CHECK-LABEL: func.func @two_gpus
// CHECK-SAME: dtf.steps_in_flight = 3
// CHECK: dtf.take_turn 0
// CHECK: dtf.take_turn 1
func.func @two_gpus() attributes {dtf.device = #dtf.device<"/job:a/replica:0/task:0/device:GPU:0">, dtf.partitions = [@second]} {
  %x, %t = dtf.random_uniform : tensor<f32>
  return
}
func.func private @second() attributes {dtf.device = #dtf.device<"/job:a/replica:0/task:0/device:GPU:1">} {
  %x, %t = dtf.random_uniform : tensor<f32>
  return
}

// -----

// A CPU that only hands on the fetch is none.
// CHECK-LABEL: func.func @one_gpu
// CHECK-NOT: steps_in_flight
// CHECK-NOT: turn 0
func.func @one_gpu() -> tensor<f32> attributes {dtf.device = #dtf.device<"/job:a/replica:0/task:0/device:CPU:0">, dtf.partitions = [@gpu]} {
  %x, %t = dtf.recv from "/job:a/replica:0/task:0/device:GPU:0" channel 0 : tensor<f32>
  return %x : tensor<f32>
}
func.func private @gpu() attributes {dtf.device = #dtf.device<"/job:a/replica:0/task:0/device:GPU:0">} {
  %x, %t = dtf.random_uniform : tensor<f32>
  %sent = dtf.send %x to "/job:a/replica:0/task:0/device:CPU:0" channel 0 : tensor<f32>
  return
}

// -----

// One device has nothing to overlap.
// CHECK-LABEL: func.func @alone
// CHECK-NOT: steps_in_flight
// CHECK-NOT: turn 0
func.func @alone() attributes {dtf.device = #dtf.device<"/job:a/replica:0/task:0/device:CPU:0">} {
  %x, %t = dtf.random_uniform : tensor<f32>
  return
}

// -----

// expected-error @+2 {{needs dtf-partition first: 'whole' is not partitioned}}
// expected-note @+1 {{dtf-partition-pipeline runs the passes in order}}
func.func @whole() {
  return
}
