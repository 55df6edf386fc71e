// RUN: dtf-opt %s --dtf-place="cluster=%S/Inputs/cluster.json" | FileCheck %s
// RUN: dtf-opt %s --dtf-place="cluster=%S/Inputs/cluster.json task=worker:1" | FileCheck %s --check-prefix=GPU

// What is left open goes to the caller's task if it can, and to a GPU if the op runs on one.
// CHECK-LABEL: @partial
// CHECK: dtf.neg {{.+}} on "/job:worker/replica:0/task:0/device:CPU:0"
// CHECK: dtf.abs {{.+}} on "/job:worker/replica:0/task:0/device:CPU:1"
// CHECK: dtf.exp {{.+}} on "/job:ps/replica:0/task:0/device:CPU:0"
// CHECK: dtf.log {{.+}} on "/job:worker/replica:0/task:1/device:GPU:1"
// CHECK: dtf.sin {{.+}} on "/job:worker/replica:0/task:1/device:GPU:0"
// GPU-LABEL: @partial
// GPU: dtf.neg {{.+}} on "/job:worker/replica:0/task:1/device:GPU:1"
// GPU: dtf.print {{.+}} on "/job:worker/replica:0/task:1/device:CPU:0"
func.func @partial(%x: tensor<f32>) {
  %0 = dtf.neg %x : tensor<f32>
  %1 = dtf.abs %x on "/cpu:1" : tensor<f32>
  %2 = dtf.exp %x on "/job:ps/task:*" : tensor<f32>
  %3 = dtf.log %x on "/task:1" : tensor<f32>
  %4 = dtf.sin %x on "/gpu:0" : tensor<f32>
  dtf.print "hello"
  return
}

// A group's requests add up, and an op follows its resource whatever it asks for.
// CHECK-LABEL: @together
// CHECK: dtf.node "set" {{.+}} because "it goes with the resource that it uses; 'v' asks for /job:ps; 'y' asks for /task:1"
// CHECK: dtf.variable "v" on "/job:ps/replica:0/task:1/device:CPU:0" :
// CHECK: dtf.neg {{.+}} on "/job:ps/replica:0/task:1/device:CPU:0" :
// CHECK: dtf.assign {{.+}} on "/job:ps/replica:0/task:1/device:CPU:0" :
func.func @together(%x: tensor<f32>) {
  %v = dtf.variable "v" on "/job:ps" with "g" : tensor<f32>
  %y = dtf.neg %x on "/task:1" with "g" : tensor<f32>
  %set = dtf.assign %v, %y on "/job:nowhere" : tensor<f32>
  return
}

// Every entry finds a variable in one home. An alias of it is fresh only there.
// CHECK-LABEL: @elsewhere
// CHECK: dtf.variable "v" on "/job:ps/replica:0/task:1/device:CPU:0"
// CHECK: %[[FRESH:.+]], %{{.+}} = dtf.read
// CHECK-NOT: dtf.re
// CHECK: return %[[FRESH]], %arg0
func.func @elsewhere(%old: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %v = dtf.variable "v" : tensor<f32>
  %near:2 = dtf.refresh %old from %v on "/job:ps/task:1" : tensor<f32>
  %far:2 = dtf.refresh %old from %v on "/job:ps/task:0" : tensor<f32>
  return %near, %far : tensor<f32>, tensor<f32>
}
