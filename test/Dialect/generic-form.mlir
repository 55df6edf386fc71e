// These ops have gained operands since the first release, whose generic form of them still parses.
// RUN: dtf-opt %s | FileCheck %s

!m = tensor<4x4xf32>
!v = tensor<4xf32>

// CHECK-LABEL: @epilogues
// CHECK: dtf.fused_matmul %arg0, %arg0 plus %arg1 within
// CHECK: dtf.fused_matmul %arg0, %arg0 times %arg2 plus %arg1 within
func.func @epilogues(%x: !m, %bias: !v, %scale: !v) {
  %0 = "dtf.fused_matmul"(%x, %x, %bias) <{high = 6.0, low = 0.0}> : (!m, !m, !v) -> !m
  %1 = "dtf.fused_matmul"(%x, %x, %bias, %scale) <{high = 6.0, low = 0.0}> : (!m, !m, !v, !v) -> !m
  return
}

// CHECK-LABEL: @draws
// CHECK: dtf.random_uniform part(%arg0, %arg1) seed 7 after(%arg2) :
// CHECK: dtf.random_int %arg0 to %arg1 after(%arg2) :
func.func @draws(%i: tensor<i64>, %n: tensor<i64>, %token: !dtf.token) {
  %0:2 = "dtf.random_uniform"(%i, %n, %token) <{operandSegmentSizes = array<i32: 0, 2, 1>, seed = 7}>
      : (tensor<i64>, tensor<i64>, !dtf.token) -> (!v, !dtf.token)
  %1:2 = "dtf.random_int"(%i, %n, %token) <{operandSegmentSizes = array<i32: 1, 1, 0, 0, 1>}>
      : (tensor<i64>, tensor<i64>, !dtf.token) -> (tensor<4xi32>, !dtf.token)
  return
}
