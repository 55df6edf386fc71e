// RUN: dtf-opt %s --dtf-decompose --canonicalize --dtf-fuse --dtf-fuse-rows | FileCheck %s
// RUN: dtf-opt %s --dtf-lowering-pipeline | FileCheck %s --check-prefix=KERNEL

!m = tensor<?x16xf32>
!square = tensor<16x16xf32>

// A softmax is three passes over each row, and the exponentials wait on the stack.
// CHECK-LABEL: @softmax
// CHECK: dtf.fusion
// CHECK-NOT: dtf.fusion
// CHECK: dtf.reduce max
// CHECK-NOT: dtf.fusion
// CHECK: dtf.reduce sum
// CHECK-NOT: dtf.fusion
// KERNEL: memref.alloca() {{.*}}memref<16xf32>
// KERNEL: scf.for
// KERNEL-COUNT-3: linalg.generic
func.func @softmax(%x: !m) -> !m {
  %y = dtf.softmax %x : !m
  return %y : !m
}

// Here each row needs the sums of all rows.
// CHECK-LABEL: @across_rows
// CHECK-COUNT-2: dtf.fusion
func.func @across_rows(%x: !square) -> !square {
  %sums = dtf.reduce sum %x axes [1] : (!square) -> tensor<16xf32>
  %y = dtf.div %x, %sums : (!square, tensor<16xf32>) -> !square
  return %y : !square
}

// The sums are needed before the division can start.
// CHECK-LABEL: @needed_between
// CHECK-COUNT-2: dtf.fusion
func.func @needed_between(%x: !square) -> !square {
  %sums = dtf.reduce sum %x axes [1] : (!square) -> tensor<16xf32>
  %other = dtf.scan sum %sums axis 0 : tensor<16xf32>
  %column = dtf.expand_dims %sums axes [1] : (tensor<16xf32>) -> tensor<16x1xf32>
  %0 = dtf.div %x, %column : (!square, tensor<16x1xf32>) -> !square
  %y = dtf.add %0, %other : (!square, tensor<16xf32>) -> !square
  return %y : !square
}

// CHECK-LABEL: @open_rows
// CHECK-COUNT-3: dtf.fusion
func.func @open_rows(%x: tensor<4x?xf32>) -> tensor<4x?xf32> {
  %y = dtf.softmax %x : tensor<4x?xf32>
  return %y : tensor<4x?xf32>
}

// A plain reduction could not also give the number that each row is scaled by.
// CHECK-LABEL: @result_for_each_row
// CHECK-COUNT-2: dtf.fusion
func.func @result_for_each_row(%x: !square, %v: tensor<16xf32>) -> (tensor<16xf32>, tensor<16xf32>) {
  %scales = dtf.exp %v : tensor<16xf32>
  %column = dtf.expand_dims %scales axes [1] : (tensor<16xf32>) -> tensor<16x1xf32>
  %0 = dtf.mul %x, %column : (!square, tensor<16x1xf32>) -> !square
  %y = dtf.reduce sum %0 axes [1] : (!square) -> tensor<16xf32>
  return %y, %scales : tensor<16xf32>, tensor<16xf32>
}
