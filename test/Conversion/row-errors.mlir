// RUN: dtf-opt %s --dtf-convert-to-linalg --verify-diagnostics

// Each row would need the sums of all rows, and a kernel has only its own.
func.func @across_rows(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @+1 {{a fusion that uses its reductions must keep to rows of one known length}}
  %y = dtf.fusion : (tensor<4x4xf32>) {
    %sums = dtf.reduce sum %x axes [1] : (tensor<4x4xf32>) -> tensor<4xf32>
    %0 = dtf.div %x, %sums : (tensor<4x4xf32>, tensor<4xf32>) -> tensor<4x4xf32>
    dtf.yield %0 : tensor<4x4xf32>
  }
  return %y : tensor<4x4xf32>
}
