// RUN: dtf-opt %s --dtf-fuse-rotations | FileCheck %s

!heads = tensor<2x3x?x8xf32>
!half = tensor<2x3x?x4xf32>
!table = tensor<2x1x?x8xf32>

// PyTorch's `rotate_half`, on heads that a transpose has put before the positions.
// CHECK-LABEL: @through_a_transpose
// CHECK-NEXT: dtf.rotary %arg0 axes [0, 2, 1, 3] cosines %arg1 sines %arg2 negating :
// CHECK-NEXT: return
func.func @through_a_transpose(%x: tensor<2x?x3x8xf32>, %cos: !table, %sin: !table) -> (!heads) {
  %zero = dtf.constant dense<0> : tensor<i64>
  %start = dtf.constant dense<4> : tensor<i64>
  %n = dtf.dim %x axis 1 : tensor<2x?x3x8xf32>
  %t = dtf.transpose %x axes [0, 2, 1, 3] : (tensor<2x?x3x8xf32>) -> !heads
  %low = dtf.slice %t from(%zero, %zero, %zero, %zero) steps [1, 1, 1, 1] sizes(%n) : (!heads) -> !half
  %high = dtf.slice %t from(%zero, %zero, %zero, %start) steps [1, 1, 1, 1] sizes(%n) : (!heads) -> !half
  %minus = dtf.neg %high : !half
  %swapped = dtf.concat %minus, %low axis 3 : (!half, !half) -> !heads
  %straight = dtf.mul %t, %cos : (!heads, !table) -> !heads
  %crossed = dtf.mul %sin, %swapped : (!table, !heads) -> !heads
  %y = dtf.add %straight, %crossed : !heads
  return %y : !heads
}

// The sines may carry the signs, and the tables may have fewer axes.
// CHECK-LABEL: @signed_sines
// CHECK: %[[COS:.+]] = dtf.expand_dims %arg1 axes [0, 1]
// CHECK: %[[SIN:.+]] = dtf.expand_dims %arg2 axes [0, 1]
// CHECK: dtf.rotary %arg0 cosines %[[COS]] sines %[[SIN]] :
func.func @signed_sines(%x: !heads, %cos: tensor<?x8xf32>, %sin: tensor<?x8xf32>) -> (!heads) {
  %zero = dtf.constant dense<0> : tensor<i64>
  %start = dtf.constant dense<4> : tensor<i64>
  %n = dtf.dim %x axis 2 : !heads
  %low = dtf.slice %x from(%zero, %zero, %zero, %zero) steps [1, 1, 1, 1] sizes(%n) : (!heads) -> !half
  %high = dtf.slice %x from(%zero, %zero, %zero, %start) steps [1, 1, 1, 1] sizes(%n) : (!heads) -> !half
  %swapped = dtf.concat %high, %low axis 3 : (!half, !half) -> !heads
  %straight = dtf.mul %x, %cos : (!heads, tensor<?x8xf32>) -> !heads
  %crossed = dtf.mul %sin, %swapped : (tensor<?x8xf32>, !heads) -> !heads
  %y = dtf.add %crossed, %straight : !heads
  return %y : !heads
}

// These slices overlap.
// CHECK-LABEL: @not_halves
// CHECK-NOT: dtf.rotary
func.func @not_halves(%x: !heads, %cos: !table, %sin: !table) -> (!heads) {
  %zero = dtf.constant dense<0> : tensor<i64>
  %start = dtf.constant dense<3> : tensor<i64>
  %n = dtf.dim %x axis 2 : !heads
  %low = dtf.slice %x from(%zero, %zero, %zero, %zero) steps [1, 1, 1, 1] sizes(%n) : (!heads) -> !half
  %high = dtf.slice %x from(%zero, %zero, %zero, %start) steps [1, 1, 1, 1] sizes(%n) : (!heads) -> !half
  %minus = dtf.neg %high : !half
  %swapped = dtf.concat %minus, %low axis 3 : (!half, !half) -> !heads
  %straight = dtf.mul %x, %cos : (!heads, !table) -> !heads
  %crossed = dtf.mul %sin, %swapped : (!table, !heads) -> !heads
  %y = dtf.add %straight, %crossed : !heads
  return %y : !heads
}

// These halves keep their order.
// CHECK-LABEL: @not_swapped
// CHECK-NOT: dtf.rotary
func.func @not_swapped(%x: !heads, %cos: !table, %sin: !table) -> (!heads) {
  %zero = dtf.constant dense<0> : tensor<i64>
  %start = dtf.constant dense<4> : tensor<i64>
  %n = dtf.dim %x axis 2 : !heads
  %low = dtf.slice %x from(%zero, %zero, %zero, %zero) steps [1, 1, 1, 1] sizes(%n) : (!heads) -> !half
  %high = dtf.slice %x from(%zero, %zero, %zero, %start) steps [1, 1, 1, 1] sizes(%n) : (!heads) -> !half
  %minus = dtf.neg %high : !half
  %swapped = dtf.concat %low, %minus axis 3 : (!half, !half) -> !heads
  %straight = dtf.mul %x, %cos : (!heads, !table) -> !heads
  %crossed = dtf.mul %sin, %swapped : (!table, !heads) -> !heads
  %y = dtf.add %straight, %crossed : !heads
  return %y : !heads
}

// What another op needs would be computed twice.
// CHECK-LABEL: @shared
// CHECK-NOT: dtf.rotary
func.func @shared(%x: !heads, %cos: !table, %sin: !table) -> (!heads, !heads) {
  %zero = dtf.constant dense<0> : tensor<i64>
  %start = dtf.constant dense<4> : tensor<i64>
  %n = dtf.dim %x axis 2 : !heads
  %low = dtf.slice %x from(%zero, %zero, %zero, %zero) steps [1, 1, 1, 1] sizes(%n) : (!heads) -> !half
  %high = dtf.slice %x from(%zero, %zero, %zero, %start) steps [1, 1, 1, 1] sizes(%n) : (!heads) -> !half
  %minus = dtf.neg %high : !half
  %swapped = dtf.concat %minus, %low axis 3 : (!half, !half) -> !heads
  %straight = dtf.mul %x, %cos : (!heads, !table) -> !heads
  %crossed = dtf.mul %sin, %swapped : (!table, !heads) -> !heads
  %y = dtf.add %straight, %crossed : !heads
  return %y, %swapped : !heads, !heads
}

// CHECK-LABEL: @on_a_gpu
// CHECK: dtf.rotary
func.func @on_a_gpu(%x: !heads, %cos: !table, %sin: !table) -> (!heads)
    attributes {dtf.device = #dtf.device<"/job:localhost/replica:0/task:0/device:GPU:0">} {
  %zero = dtf.constant dense<0> : tensor<i64>
  %start = dtf.constant dense<4> : tensor<i64>
  %n = dtf.dim %x axis 2 : !heads
  %low = dtf.slice %x from(%zero, %zero, %zero, %zero) steps [1, 1, 1, 1] sizes(%n) : (!heads) -> !half
  %high = dtf.slice %x from(%zero, %zero, %zero, %start) steps [1, 1, 1, 1] sizes(%n) : (!heads) -> !half
  %minus = dtf.neg %high : !half
  %swapped = dtf.concat %minus, %low axis 3 : (!half, !half) -> !heads
  %straight = dtf.mul %x, %cos : (!heads, !table) -> !heads
  %crossed = dtf.mul %sin, %swapped : (!table, !heads) -> !heads
  %y = dtf.add %straight, %crossed : !heads
  return %y : !heads
}
