// In each case, folding could change a result or hold weights twice. So nothing changes.
// RUN: dtf-opt %s > %t && dtf-opt %s --dtf-optimize | diff %t -

!m = tensor<2x2xf32>
!v = tensor<2xf32>

// A sum of infinite terms may be NaN, where the sum times infinity is not.
func.func @infinite(%x: !m) -> (!m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = dtf.constant dense<[1.0, 0x7F800000]> : !v
  %p = dtf.matmul %x, %w : !m
  %y = dtf.mul %p, %s : (!m, !v) -> !m
  return %y : !m
}

// A NaN is no known number.
func.func @nan(%x: !m) -> (!m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = dtf.constant dense<[1.0, 0x7FC00000]> : !v
  %p = dtf.matmul %x, %w : !m
  %y = dtf.mul %p, %s : (!m, !v) -> !m
  return %y : !m
}

// A sum that overflows is NaN after a scale of 0.
func.func @zero(%x: !m) -> (!m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = dtf.constant dense<[1.0, 0.0]> : !v
  %p = dtf.matmul %x, %w : !m
  %y = dtf.mul %p, %s : (!m, !v) -> !m
  return %y : !m
}

// Its reciprocal is infinite.
func.func @zero_divisor(%x: !m) -> (!m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = dtf.constant dense<[1.0, 0.0]> : !v
  %p = dtf.matmul %x, %w : !m
  %y = dtf.div %p, %s : (!m, !v) -> !m
  return %y : !m
}

// A scaled weight would overflow.
func.func @overflow(%x: !m) -> (!m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 3.0e38]]> : !m
  %s = dtf.constant dense<2.0> : !v
  %p = dtf.matmul %x, %w : !m
  %y = dtf.mul %p, %s : (!m, !v) -> !m
  return %y : !m
}

// A scaled weight would be subnormal, and count as 0.
func.func @underflow(%x: !m) -> (!m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 2.0e-38]]> : !m
  %s = dtf.constant dense<0.25> : !v
  %p = dtf.matmul %x, %w : !m
  %y = dtf.mul %p, %s : (!m, !v) -> !m
  return %y : !m
}

// Nothing is known of a scale that is fed.
func.func @unknown(%x: !m, %s: !v) -> (!m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %p = dtf.matmul %x, %w : !m
  %y = dtf.mul %p, %s : (!m, !v) -> !m
  return %y : !m
}

// This scale is not along the columns.
func.func @rows(%x: !m) -> (!m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = dtf.constant dense<[[2.0], [3.0]]> : tensor<2x1xf32>
  %p = dtf.matmul %x, %w : !m
  %y = dtf.mul %p, %s : (!m, tensor<2x1xf32>) -> !m
  return %y : !m
}

// The product is the divisor.
func.func @divisor(%x: !m) -> (!m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = dtf.constant dense<2.0> : !v
  %p = dtf.matmul %x, %w : !m
  %y = dtf.div %s, %p : (!v, !m) -> !m
  return %y : !m
}

// The product is needed as it is.
func.func @fetched_product(%x: !m) -> (!m, !m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = dtf.constant dense<2.0> : !v
  %p = dtf.matmul %x, %w : !m
  %y = dtf.mul %p, %s : (!m, !v) -> !m
  return %y, %p : !m, !m
}

// So are the weights.
func.func @fetched_weights(%x: !m) -> (!m, !m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = dtf.constant dense<2.0> : !v
  %p = dtf.matmul %x, %w : !m
  %y = dtf.mul %p, %s : (!m, !v) -> !m
  return %y, %w : !m, !m
}

// The scaling is to run on another device.
func.func @elsewhere(%x: !m) -> (!m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = dtf.constant dense<2.0> : !v
  %p = dtf.matmul %x, %w : !m
  %y = dtf.mul %p, %s on "/job:ps" : (!m, !v) -> !m
  return %y : !m
}

// Weights of one value take no memory until they are scaled.
func.func @fill(%x: !m) -> (!m) {
  %w = dtf.constant dense<1.0> : !m
  %s = dtf.constant dense<[2.0, 3.0]> : !v
  %p = dtf.matmul %x, %w : !m
  %y = dtf.mul %p, %s : (!m, !v) -> !m
  return %y : !m
}

// Scaled weights would be rounded to 8 bits.
func.func @half(%x: tensor<2x2xbf16>) -> tensor<2x2xbf16> {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xbf16>
  %s = dtf.constant dense<3.0> : tensor<bf16>
  %p = dtf.matmul %x, %w : tensor<2x2xbf16>
  %y = dtf.mul %p, %s : (tensor<2x2xbf16>, tensor<bf16>) -> tensor<2x2xbf16>
  return %y : tensor<2x2xbf16>
}

// This rounds to whole numbers.
func.func @rounding(%x: !m) -> !m {
  %large = dtf.constant dense<12582912.0> : !v
  %p = dtf.matmul %x, %x : !m
  %up = dtf.add %p, %large : (!m, !v) -> !m
  %down = dtf.sub %up, %large : (!m, !v) -> !m
  return %down : !m
}

// Equal constants become one later.
func.func @equal_weights(%x: !m) -> (!m, !m) {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %twin = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = dtf.constant dense<2.0> : !v
  %p = dtf.matmul %x, %w : !m
  %y = dtf.mul %p, %s : (!m, !v) -> !m
  return %y, %twin : !m, !m
}
