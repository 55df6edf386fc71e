// RUN: dtf-opt %s --dtf-optimize | FileCheck %s

!rows = tensor<?x?x2x8xf32>
!heads = tensor<?x2x?x8xf32>
!turned = tensor<?x2x8x?xf32>
!scores = tensor<?x2x?x?xf32>
!mask = tensor<?x1x1x?xf32>

// The scale, the mask and all four transposes go into the op.
// CHECK-LABEL: @as_exported
// CHECK-NOT: = dtf.{{transpose|matmul|softmax}}
// CHECK: %[[Y:.+]] = dtf.attention %arg0 axes [0, 2, 1, 3], %arg1 axes [0, 2, 1, 3], %arg2 axes [0, 2, 1, 3]
// CHECK-SAME: scale 2.500000e-01 plus %arg3 gives axes [0, 2, 1, 3]
// CHECK-NEXT: return %[[Y]]
func.func @as_exported(%q: !rows, %k: !rows, %v: !rows, %mask: !mask) -> !rows {
  %queries = dtf.transpose %q axes [0, 2, 1, 3] : (!rows) -> !heads
  %keys = dtf.transpose %k axes [0, 2, 3, 1] : (!rows) -> !turned
  %values = dtf.transpose %v axes [0, 2, 1, 3] : (!rows) -> !heads
  %scores = dtf.matmul %queries, %keys : (!heads, !turned) -> !scores
  %root = dtf.constant dense<4.0> : tensor<f32>
  %scaled = dtf.div %scores, %root : (!scores, tensor<f32>) -> !scores
  %masked = dtf.add %scaled, %mask : (!scores, !mask) -> !scores
  %weights = dtf.softmax %masked : !scores
  %mixed = dtf.matmul %weights, %values : (!scores, !heads) -> !heads
  %y = dtf.transpose %mixed axes [0, 2, 1, 3] : (!heads) -> !rows
  return %y : !rows
}

// PyTorch gives zeros for a query that sees no key.
// CHECK-LABEL: @guarded
// CHECK: dtf.attention %arg0, %arg1, %arg1 scale 1.000000e+00 quiet
func.func @guarded(%q: !heads, %k: !heads) -> !heads {
  %scores = dtf.matmul %q, %k transposed : (!heads, !heads) -> !scores
  %weights = dtf.softmax %scores : !scores
  %zero = dtf.constant dense<0.0> : tensor<f32>
  %lost = dtf.compare ne %weights, %weights : (!scores, !scores) -> tensor<?x2x?x?xi1>
  %safe = dtf.select %lost, %zero, %weights : (tensor<?x2x?x?xi1>, tensor<f32>, !scores) -> !scores
  %y = dtf.matmul %safe, %k : (!scores, !heads) -> !heads
  return %y : !heads
}

// A mask that selects becomes a bias.
// CHECK-LABEL: @selected
// CHECK: %[[BIAS:.+]] = dtf.select %arg2
// CHECK: dtf.attention {{.*}} plus %[[BIAS]]
func.func @selected(%q: !heads, %k: !heads, %seen: tensor<1x1x?x?xi1>) -> !heads {
  %scores = dtf.matmul %q, %k transposed : (!heads, !heads) -> !scores
  %least = dtf.constant dense<-3.0e38> : tensor<f32>
  %masked = dtf.select %seen, %scores, %least : (tensor<1x1x?x?xi1>, !scores, tensor<f32>) -> !scores
  %weights = dtf.softmax %masked : !scores
  %y = dtf.matmul %weights, %k : (!scores, !heads) -> !heads
  return %y : !heads
}

// Mixed precision has the softmax and its mask in f32.
// CHECK-LABEL: @mixed
// CHECK-NOT: = dtf.cast
// CHECK: dtf.attention %arg0, %arg1, %arg1 scale 1.000000e+00 plus %arg2
!narrow = tensor<?x2x?x8xbf16>
!rounded = tensor<?x2x?x?xbf16>
func.func @mixed(%q: !narrow, %k: !narrow, %mask: !mask) -> !narrow {
  %product = dtf.matmul %q, %k transposed : (!narrow, !narrow) -> !rounded
  %scores = dtf.cast %product : (!rounded) -> !scores
  %masked = dtf.add %scores, %mask : (!scores, !mask) -> !scores
  %weights = dtf.softmax %masked : !scores
  %rounded = dtf.cast %weights : (!scores) -> !rounded
  %y = dtf.matmul %rounded, %k : (!rounded, !narrow) -> !narrow
  return %y : !narrow
}

// Three heads share each group, which is not copied for them.
// CHECK-LABEL: @groups
// CHECK-NOT: = dtf.broadcast
// CHECK: dtf.attention %arg0, %arg1, %arg1
func.func @groups(%q: tensor<1x6x5x8xf32>, %k: tensor<1x2x5x8xf32>) -> tensor<1x6x5x8xf32> {
  %apart = dtf.expand_dims %k axes [2] : (tensor<1x2x5x8xf32>) -> tensor<1x2x1x5x8xf32>
  %copies = dtf.broadcast %apart : (tensor<1x2x1x5x8xf32>) -> tensor<1x2x3x5x8xf32>
  %all = dtf.reshape %copies : (tensor<1x2x3x5x8xf32>) -> tensor<1x6x5x8xf32>
  %y = dtf.attention %q, %all, %all scale 1.0
      : (tensor<1x6x5x8xf32>, tensor<1x6x5x8xf32>, tensor<1x6x5x8xf32>) -> tensor<1x6x5x8xf32>
  return %y : tensor<1x6x5x8xf32>
}

// The weights are fetched, so they have to be written out anyway.
// CHECK-LABEL: @fetched_weights
// CHECK-NOT: = dtf.attention
// CHECK: = dtf.softmax
func.func @fetched_weights(%q: !heads, %k: !heads) -> (!heads, !scores) {
  %scores = dtf.matmul %q, %k transposed : (!heads, !heads) -> !scores
  %weights = dtf.softmax %scores : !scores
  %y = dtf.matmul %weights, %k : (!scores, !heads) -> !heads
  return %y, %weights : !heads, !scores
}

// T5 reads a size from its masked scores.
// CHECK-LABEL: @size_of_scores
// CHECK: %[[Y:.+]] = dtf.attention
// CHECK: dtf.dim %[[Y]] axis 2
func.func @size_of_scores(%x: tensor<1x2x?x8xf32>, %mask: tensor<1x2x?x?xf32>) -> (tensor<1x2x?x8xf32>, tensor<i64>) {
  %scores = dtf.matmul %x, %x transposed : (tensor<1x2x?x8xf32>, tensor<1x2x?x8xf32>) -> tensor<1x2x?x?xf32>
  %masked = dtf.add %scores, %mask : tensor<1x2x?x?xf32>
  %weights = dtf.softmax %masked : tensor<1x2x?x?xf32>
  %y = dtf.matmul %weights, %x : (tensor<1x2x?x?xf32>, tensor<1x2x?x8xf32>) -> tensor<1x2x?x8xf32>
  %length = dtf.dim %masked axis 2 : tensor<1x2x?x?xf32>
  return %y, %length : tensor<1x2x?x8xf32>, tensor<i64>
}
