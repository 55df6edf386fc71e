// RUN: dtf-opt %s --dtf-lowering-pipeline | dtf-opt --pass-pipeline='builtin.module(builtin.module(func.func(dtf-tile-and-vectorize{vector-bytes=32})))' \
// RUN:   | FileCheck %s --implicit-check-not=linalg.

// The parts share the rows. A row's scale is loaded once, and its sum stays in a register through the
// whole vectors and the masked one.
// CHECK: func.func @kernel
// CHECK: scf.for
// CHECK:   memref.load
// CHECK:   %[[WHOLE:.+]] = scf.for {{.+}} -> (vector<8xf32>)
// CHECK:     vector.load
// CHECK:   vector.create_mask
// CHECK:   vector.maskedload
// CHECK:   arith.select %{{.+}}, %{{.+}}, %[[WHOLE]]
// CHECK:   vector.reduction <add>
// CHECK:   memref.store
func.func @rows(%x: tensor<64x21xf32>, %scale: tensor<64x1xf32>) -> tensor<64xf32> {
  %0 = dtf.mul %x, %scale : (tensor<64x21xf32>, tensor<64x1xf32>) -> tensor<64x21xf32>
  %1 = dtf.reduce sum %0 axes [1] : (tensor<64x21xf32>) -> tensor<64xf32>
  return %1 : tensor<64xf32>
}

// The three colours of a pixel are loaded one by one. If the batch is too short to share, the parts
// share the pixels.
// CHECK: func.func @kernel
// CHECK: %[[IS_LONG:.+]] = arith.cmpi uge
// CHECK: arith.select %[[IS_LONG]]
// CHECK-NOT: vector.gather
// CHECK: vector.load {{.+}} vector<1xf32>
func.func @colours(%x: tensor<?x3x400xf32>) -> tensor<?x400x3xf32> {
  %0 = dtf.transpose %x axes [0, 2, 1] : (tensor<?x3x400xf32>) -> tensor<?x400x3xf32>
  return %0 : tensor<?x400x3xf32>
}
