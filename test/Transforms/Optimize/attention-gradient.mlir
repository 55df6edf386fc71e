// RUN: dtf-opt %s --dtf-differentiate --dtf-optimize | FileCheck %s
// RUN: dtf-opt %s --dtf-partition-pipeline --dtf-decompose --dtf-fuse | FileCheck %s --check-prefix=MERGED

!rows = tensor<3x5x2x8xf32>
!heads = tensor<3x2x5x8xf32>
!scores = tensor<3x2x5x5xf32>
!mask = tensor<3x1x1x5xf32>

// Neither the scores nor any transpose is left, in either direction.
// CHECK-LABEL: @trained
// CHECK-NOT: = dtf.{{transpose|matmul|softmax}}
// CHECK: dtf.attention %arg0 axes [0, 2, 1, 3], %arg1 axes [0, 2, 1, 3], %arg2 axes [0, 2, 1, 3] scale 2.500000e-01 plus %arg3
// CHECK-COUNT-3: dtf.attention_gradient of [{{.}}] %arg0 axes [0, 2, 1, 3], {{.*}} plus %arg3 given %{{.+}} axes [0, 2, 1, 3]
// CHECK-NOT: = dtf.{{transpose|matmul|softmax}}
// MERGED-LABEL: @trained
// MERGED: dtf.attention_gradient of [0, 1, 2]
// MERGED-NOT: dtf.attention_gradient
func.func @trained(%q: !rows, %k: !rows, %v: !rows, %mask: !mask) -> (!rows, !rows, !rows) {
  %queries = dtf.transpose %q axes [0, 2, 1, 3] : (!rows) -> !heads
  %keys = dtf.transpose %k axes [0, 2, 1, 3] : (!rows) -> !heads
  %values = dtf.transpose %v axes [0, 2, 1, 3] : (!rows) -> !heads
  %scores = dtf.matmul %queries, %keys transposed : (!heads, !heads) -> !scores
  %root = dtf.constant dense<4.0> : tensor<f32>
  %scaled = dtf.div %scores, %root : (!scores, tensor<f32>) -> !scores
  %masked = dtf.add %scaled, %mask : (!scores, !mask) -> !scores
  %weights = dtf.softmax %masked : !scores
  %mixed = dtf.matmul %weights, %values : (!scores, !heads) -> !heads
  %y = dtf.transpose %mixed axes [0, 2, 1, 3] : (!heads) -> !rows
  %loss = dtf.mul %y, %y : !rows
  %dq, %dk, %dv = dtf.gradients %loss by(%q, %k, %v) : (!rows, !rows, !rows, !rows) -> (!rows, !rows, !rows)
  return %dq, %dk, %dv : !rows, !rows, !rows
}

// The gradient of a learned mask needs the scores.
// CHECK-LABEL: @learned_mask
// CHECK-NOT: = dtf.attention
// CHECK: = dtf.softmax
// MERGED-LABEL: @learned_mask
func.func @learned_mask(%x: !heads, %mask: !mask) -> (!heads, !mask) {
  %scores = dtf.matmul %x, %x transposed : (!heads, !heads) -> !scores
  %masked = dtf.add %scores, %mask : (!scores, !mask) -> !scores
  %weights = dtf.softmax %masked : !scores
  %y = dtf.matmul %weights, %x : (!scores, !heads) -> !heads
  %loss = dtf.mul %y, %y : !heads
  %dx, %dmask = dtf.gradients %loss by(%x, %mask) : (!heads, !heads, !mask) -> (!heads, !mask)
  return %dx, %dmask : !heads, !mask
}

// Keys that the whole batch shares get a sum of gradients.
// CHECK-LABEL: @shared_keys
// CHECK-NOT: = dtf.attention
// CHECK: = dtf.softmax
func.func @shared_keys(%x: !heads, %k: tensor<1x2x5x8xf32>) -> tensor<1x2x5x8xf32> {
  %scores = dtf.matmul %x, %k transposed : (!heads, tensor<1x2x5x8xf32>) -> !scores
  %weights = dtf.softmax %scores : !scores
  %y = dtf.matmul %weights, %x : (!scores, !heads) -> !heads
  %loss = dtf.mul %y, %y : !heads
  %dk = dtf.gradients %loss by(%k) : (!heads, tensor<1x2x5x8xf32>) -> tensor<1x2x5x8xf32>
  return %dk : tensor<1x2x5x8xf32>
}

// An einsum may multiply the keys by the queries, and transpose that.
// CHECK-LABEL: @swapped
// CHECK-NOT: = dtf.transpose
// CHECK: dtf.attention %arg0, %arg1, %arg1
func.func @swapped(%q: !heads, %k: !heads) -> !heads {
  %turned = dtf.matmul %k, %q transposed : (!heads, !heads) -> !scores
  %scores = dtf.transpose %turned axes [0, 1, 3, 2] : !scores
  %weights = dtf.softmax %scores : !scores
  %y = dtf.matmul %weights, %k : (!scores, !heads) -> !heads
  return %y : !heads
}

// Keras's mask is a select. Nothing of the scores' size is left, not even the mask.
// CHECK-LABEL: @selected
// CHECK-NOT: 3x2x5x5
// CHECK-COUNT-3: dtf.attention_gradient
// CHECK-NOT: 3x2x5x5
// MERGED-LABEL: @selected
// MERGED: dtf.attention_gradient of [0, 1, 2]
func.func @selected(%x: !heads, %seen: tensor<5x5xi1>) -> !heads {
  %ones = dtf.constant dense<true> : tensor<3x2x5x5xi1>
  %spread = dtf.and %ones, %seen : (tensor<3x2x5x5xi1>, tensor<5x5xi1>) -> tensor<3x2x5x5xi1>
  %far = dtf.constant dense<-1.0e38> : tensor<f32>
  %scores = dtf.matmul %x, %x transposed : (!heads, !heads) -> !scores
  %masked = dtf.select %spread, %scores, %far : (tensor<3x2x5x5xi1>, !scores, tensor<f32>) -> !scores
  %weights = dtf.softmax %masked : !scores
  %y = dtf.matmul %weights, %x : (!scores, !heads) -> !heads
  %loss = dtf.mul %y, %y : !heads
  %dx = dtf.gradients %loss by(%x) : (!heads, !heads) -> !heads
  return %dx : !heads
}

// Here a query that sees nothing has weights of NaN, but a gradient of 0.
// CHECK-LABEL: @selects_infinity
// CHECK-NOT: = dtf.attention
// CHECK: = dtf.softmax
func.func @selects_infinity(%x: !heads, %seen: tensor<5x5xi1>) -> !heads {
  %ones = dtf.constant dense<true> : tensor<3x2x5x5xi1>
  %spread = dtf.and %ones, %seen : (tensor<3x2x5x5xi1>, tensor<5x5xi1>) -> tensor<3x2x5x5xi1>
  %far = dtf.constant dense<0xFF800000> : tensor<f32>
  %scores = dtf.matmul %x, %x transposed : (!heads, !heads) -> !scores
  %masked = dtf.select %spread, %scores, %far : (tensor<3x2x5x5xi1>, !scores, tensor<f32>) -> !scores
  %weights = dtf.softmax %masked : !scores
  %y = dtf.matmul %weights, %x : (!scores, !heads) -> !heads
  %loss = dtf.mul %y, %y : !heads
  %dx = dtf.gradients %loss by(%x) : (!heads, !heads) -> !heads
  return %dx : !heads
}
