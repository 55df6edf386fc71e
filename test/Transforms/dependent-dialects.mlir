// RUN: dtf-opt %s --dtf-place | FileCheck %s
// RUN: dtf-opt %s --dtf-auto-place | FileCheck %s
// RUN: dtf-opt %s --dtf-partition-pipeline | FileCheck %s
// RUN: dtf-opt %s --dtf-prune=entry=main | FileCheck %s --check-prefix=PRUNED
// RUN: dtf-opt %s --dtf-place | dtf-opt --dtf-verify-plan

// Nothing here makes the parser load the dialect, so each pass has to.
// CHECK: dtf.caller = #dtf.device<"/job:localhost/replica:0/task:0/device:CPU:0">
// PRUNED: dtf.origin
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  return %x : tensor<f32>
}
