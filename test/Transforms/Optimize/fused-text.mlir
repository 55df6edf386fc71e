// A program that was fused without the optimiser keeps its fusions, even those that do nothing.
// RUN: dtf-opt %s --dtf-fuse -o %t.unplaced.mlir
// RUN: dtf-opt %s --dtf-place --dtf-insert-send-recv --dtf-partition --dtf-fuse -o %t.placed.mlir
// RUN: dtf-opt %t.unplaced.mlir --dtf-optimize | FileCheck %s --check-prefix=FUSED
// RUN: dtf-run %t.unplaced.mlir '--feed=x=[[1,2],[3,4]]' | FileCheck %s
// RUN: dtf-run %t.placed.mlir '--feed=x=[[1,2],[3,4]]' | FileCheck %s

// FUSED: dtf.fusion
// FUSED-COUNT-2: dtf.transpose
// CHECK{LITERAL}: back = [[1, 2], [3, 4]]
func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %flipped = dtf.transpose %x axes [1, 0] : tensor<2x2xf32>
  %back = dtf.transpose %flipped axes [1, 0] : tensor<2x2xf32>
  return %back : tensor<2x2xf32>
}
