// RUN: dtf-opt %s --dtf-optimize | FileCheck %s

!heads = tensor<2x2x?x8xf32>
!scores = tensor<2x2x?x?xf32>
!mask = tensor<?x?xi1>

// CHECK-LABEL: @positions
// CHECK-NOT: = dtf.select
// CHECK: dtf.attention %arg0, %arg0, %arg0 scale 1.000000e+00 causal
func.func @positions(%x: !heads) -> !heads {
  %length = dtf.dim %x axis 2 : !heads
  %keys = dtf.iota sizes(%length) : tensor<?xi64>
  %queries = dtf.expand_dims %keys axes [1] : (tensor<?xi64>) -> tensor<?x1xi64>
  %seen = dtf.compare le %keys, %queries : (tensor<?xi64>, tensor<?x1xi64>) -> !mask
  %least = dtf.constant dense<-3.0e38> : tensor<f32>
  %scores = dtf.matmul %x, %x transposed : (!heads, !heads) -> !scores
  %masked = dtf.select %seen, %scores, %least : (!mask, !scores, tensor<f32>) -> !scores
  %weights = dtf.softmax %masked : !scores
  %y = dtf.matmul %weights, %x : (!scores, !heads) -> !heads
  return %y : !heads
}

// There may be another number of keys than of queries.
// CHECK-LABEL: @two_lengths
// CHECK: dtf.attention {{.*}} plus
// CHECK-NOT: causal
func.func @two_lengths(%q: !heads, %k: !heads) -> !heads {
  %rows = dtf.dim %q axis 2 : !heads
  %columns = dtf.dim %k axis 2 : !heads
  %keys = dtf.iota sizes(%columns) : tensor<?xi64>
  %places = dtf.iota sizes(%rows) : tensor<?xi64>
  %queries = dtf.expand_dims %places axes [1] : (tensor<?xi64>) -> tensor<?x1xi64>
  %seen = dtf.compare le %keys, %queries : (tensor<?xi64>, tensor<?x1xi64>) -> !mask
  %least = dtf.constant dense<-3.0e38> : tensor<f32>
  %scores = dtf.matmul %q, %k transposed : (!heads, !heads) -> !scores
  %masked = dtf.select %seen, %scores, %least : (!mask, !scores, tensor<f32>) -> !scores
  %weights = dtf.softmax %masked : !scores
  %y = dtf.matmul %weights, %k : (!scores, !heads) -> !heads
  return %y : !heads
}
