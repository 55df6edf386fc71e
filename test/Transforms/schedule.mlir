// RUN: dtf-opt %s --dtf-schedule | FileCheck %s

// CHECK: dtf.abs
// CHECK-NEXT: dtf.send
// CHECK-NEXT: dtf.neg
// CHECK-NEXT: dtf.exp
func.func @sends_first(%x: tensor<f32>) -> tensor<f32> {
  %0 = dtf.neg %x : tensor<f32>
  %1 = dtf.abs %x : tensor<f32>
  %2 = dtf.exp %0 : tensor<f32>
  dtf.send %1 to "/cpu:1" channel 0 : tensor<f32>
  return %2 : tensor<f32>
}
