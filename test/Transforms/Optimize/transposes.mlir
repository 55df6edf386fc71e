// RUN: dtf-opt %s --dtf-optimize=keep=batch | FileCheck %s --implicit-check-not=' dtf.transpose'

!nchw = tensor<?x3x4x5xf32>
!nhwc = tensor<?x4x5x3xf32>
!filter = tensor<1x1x3x3xf32>
!a = tensor<2x3xf32>
!at = tensor<3x2xf32>

// CHECK-LABEL: @cancel
// CHECK: return %arg0
func.func @cancel(%x: !nchw) -> !nchw {
  %last = dtf.transpose %x axes [0, 2, 3, 1] : (!nchw) -> !nhwc
  %first = dtf.transpose %last axes [0, 3, 1, 2] : (!nhwc) -> !nchw
  return %first : !nchw
}

// CHECK-LABEL: @merge
// CHECK: dtf.transpose %arg0 axes [1, 2, 3, 0]
func.func @merge(%x: !nchw) -> tensor<3x4x5x?xf32> {
  %last = dtf.transpose %x axes [0, 2, 3, 1] : (!nchw) -> !nhwc
  %other = dtf.transpose %last axes [3, 1, 2, 0] : (!nhwc) -> tensor<3x4x5x?xf32>
  return %other : tensor<3x4x5x?xf32>
}

// A transpose that declares a size also checks it.
// CHECK-LABEL: @checks_a_size
// CHECK-COUNT-2: dtf.transpose
func.func @checks_a_size(%x: tensor<?x3xf32>) -> !a {
  %t = dtf.transpose %x axes [1, 0] : (tensor<?x3xf32>) -> !at
  %back = dtf.transpose %t axes [1, 0] : (!at) -> !a
  return %back : !a
}

// CHECK-LABEL: @unit_axes
// CHECK: %[[FLAT:.+]] = dtf.squeeze %arg0 axes [1]
// CHECK: dtf.expand_dims %[[FLAT]] axes [2]
func.func @unit_axes(%x: tensor<?x1x5xf32>) -> tensor<?x5x1xf32> {
  %t = dtf.transpose %x axes [0, 2, 1] : (tensor<?x1x5xf32>) -> tensor<?x5x1xf32>
  return %t : tensor<?x5x1xf32>
}

// CHECK-LABEL: @flags
// CHECK: dtf.matmul %arg0 transposed, %arg0 :
func.func @flags(%x: !a) -> tensor<3x3xf32> {
  %t = dtf.transpose %x axes [1, 0] : (!a) -> !at
  %p = dtf.matmul %t, %t transposed : (!at, !at) -> tensor<3x3xf32>
  return %p : tensor<3x3xf32>
}

// The transpose is fetched, so it has to be made anyway.
// CHECK-LABEL: @flags_and_fetch
// CHECK: %[[T:.+]] = dtf.transpose
// CHECK: dtf.matmul %arg0, %[[T]] :
func.func @flags_and_fetch(%x: !a) -> (tensor<2x2xf32>, !at) {
  %t = dtf.transpose %x axes [1, 0] : (!a) -> !at
  %p = dtf.matmul %x, %t : (!a, !at) -> tensor<2x2xf32>
  return %p, %t : tensor<2x2xf32>, !at
}

// No flag moves a batch's axis, and none should break up a tall product.
// CHECK-LABEL: @no_flags
// CHECK-COUNT-2: dtf.transpose
func.func @no_flags(%x: tensor<3x3x3xf32>, %w: tensor<3x3xf32>) -> (tensor<3x3x3xf32>, tensor<3x3x3xf32>) {
  %heads = dtf.transpose %x axes [2, 0, 1] : tensor<3x3x3xf32>
  %p = dtf.matmul %x, %heads : tensor<3x3x3xf32>
  %rows = dtf.transpose %x axes [0, 2, 1] : tensor<3x3x3xf32>
  %q = dtf.matmul %rows, %w : (tensor<3x3x3xf32>, tensor<3x3xf32>) -> tensor<3x3x3xf32>
  return %p, %q : tensor<3x3x3xf32>, tensor<3x3x3xf32>
}

// A residual block with its channels first keeps only the transpose of the feed.
// CHECK-LABEL: @residual
// CHECK: %[[X:.+]] = dtf.transpose %arg0 axes [0, 2, 3, 1]
// CHECK: %[[FIRST:.+]] = dtf.conv %[[X]]
// CHECK: %[[BIASED:.+]] = dtf.add %[[FIRST]], %{{.+}} : (tensor<?x4x5x3xf32>, tensor<1x1x1x3xf32>)
// CHECK: %[[ACTIVE:.+]] = dtf.maximum %[[BIASED]]
// CHECK: %[[SECOND:.+]] = dtf.conv %[[ACTIVE]]
// CHECK: %[[SUM:.+]] = dtf.add %[[SECOND]], %[[ACTIVE]]
// CHECK: dtf.reduce mean %[[SUM]] axes [1, 2]
// CHECK: dtf.dim %[[SUM]] axis 3
func.func @residual(%x: !nchw, %w: !filter, %bias: tensor<3x1x1xf32>) -> (tensor<?x3xf32>, tensor<i64>) {
  %zero = dtf.constant dense<0.0> : tensor<f32>
  %0 = dtf.transpose %x axes [0, 2, 3, 1] : (!nchw) -> !nhwc
  %1 = dtf.conv %0, %w : (!nhwc, !filter) -> !nhwc
  %2 = dtf.transpose %1 axes [0, 3, 1, 2] : (!nhwc) -> !nchw
  %3 = dtf.add %2, %bias : (!nchw, tensor<3x1x1xf32>) -> !nchw
  %4 = dtf.maximum %3, %zero : (!nchw, tensor<f32>) -> !nchw
  %5 = dtf.transpose %4 axes [0, 2, 3, 1] : (!nchw) -> !nhwc
  %6 = dtf.conv %5, %w : (!nhwc, !filter) -> !nhwc
  %7 = dtf.transpose %6 axes [0, 3, 1, 2] : (!nhwc) -> !nchw
  %8 = dtf.add %7, %4 : !nchw
  %mean = dtf.reduce mean %8 axes [2, 3] : (!nchw) -> tensor<?x3xf32>
  %channels = dtf.dim %8 axis 1 : !nchw
  return %mean, %channels : tensor<?x3xf32>, tensor<i64>
}

// Padding and joining take part as well.
// CHECK-LABEL: @joins
// CHECK: dtf.broadcast %arg1 sizes(%arg3, %arg2) : (tensor<f32>) -> tensor<?x?xf32>
// CHECK: dtf.concat %arg0, %{{.+}} axis 1
// CHECK: dtf.slice %{{.+}} from(%arg3, %arg2) steps [1, 2] sizes(%arg2) : tensor<2x?xf32>
func.func @joins(%x: !a, %fill: tensor<f32>, %m: tensor<i64>, %n: tensor<i64>) -> tensor<2x?xf32> {
  %t = dtf.transpose %x axes [1, 0] : (!a) -> !at
  %border = dtf.broadcast %fill sizes(%m, %n) : (tensor<f32>) -> tensor<?x?xf32>
  %padded = dtf.concat %t, %border axis 0 : (!at, tensor<?x?xf32>) -> tensor<?x2xf32>
  %part = dtf.slice %padded from(%m, %n) steps [2, 1] sizes(%m) : tensor<?x2xf32>
  %back = dtf.transpose %part axes [1, 0] : (tensor<?x2xf32>) -> tensor<2x?xf32>
  return %back : tensor<2x?xf32>
}

// A value on the way that is fetched gets its order back.
// CHECK-LABEL: @fetched
// CHECK: %[[EXP:.+]] = dtf.exp %arg0
// CHECK: %[[T:.+]] = dtf.transpose %[[EXP]]
// CHECK: return %[[T]], %[[EXP]]
func.func @fetched(%x: !a) -> (!at, !a) {
  %t = dtf.transpose %x axes [1, 0] : (!a) -> !at
  %exp = dtf.exp %t : !at
  %back = dtf.transpose %exp axes [1, 0] : (!at) -> !a
  return %exp, %back : !at, !a
}

// The tensor leaves the ops that are sunk through, and comes back by two transposes.
// CHECK-LABEL: @detour
// CHECK: %[[EXP:.+]] = dtf.exp %arg0
// CHECK: dtf.add %[[EXP]], %[[EXP]]
func.func @detour(%x: !a) -> !a {
  %t = dtf.transpose %x axes [1, 0] : (!a) -> !at
  %exp = dtf.exp %t : !at
  %out = dtf.transpose %exp axes [1, 0] : (!at) -> !a
  %in = dtf.transpose %out axes [1, 0] : (!a) -> !at
  %sum = dtf.add %exp, %in : !at
  %back = dtf.transpose %sum axes [1, 0] : (!at) -> !a
  return %back : !a
}

// Sinking these would only move them, or make them larger.
// CHECK-LABEL: @no_gain
// CHECK: dtf.transpose %arg0
// CHECK: dtf.transpose %{{.+}} : tensor<3x3xf32>
func.func @no_gain(%x: !a, %y: !at, %z: tensor<3x3xf32>) -> (!at, tensor<3x3xf32>) {
  %t = dtf.transpose %x axes [1, 0] : (!a) -> !at
  %sum = dtf.add %t, %y : !at
  %exp = dtf.exp %z : tensor<3x3xf32>
  %mirror = dtf.transpose %exp axes [1, 0] : tensor<3x3xf32>
  %symmetric = dtf.add %exp, %mirror : tensor<3x3xf32>
  return %sum, %symmetric : !at, tensor<3x3xf32>
}

// An op that an option names keeps its axes.
// CHECK-LABEL: @kept
// CHECK: dtf.transpose
// CHECK: dtf.exp %{{.+}} : tensor<3x2xf32>
// CHECK: dtf.transpose
func.func @kept(%x: !a) -> !a {
  %t = dtf.transpose %x axes [1, 0] : (!a) -> !at
  %batch = dtf.exp %t : !at loc("batch")
  %back = dtf.transpose %batch axes [1, 0] : (!at) -> !a
  return %back : !a
}

// An op that takes a tensor in both orders still gets each.
// CHECK-LABEL: @both_orders
// CHECK: %[[E:.+]] = dtf.exp %arg0
// CHECK: %[[T:.+]] = dtf.transpose %[[E]]
// CHECK: dtf.pack %[[T]], %[[E]]
func.func @both_orders(%x: tensor<3x3xf32>) -> tensor<2x3x3xf32> {
  %t = dtf.transpose %x axes [1, 0] : (tensor<3x3xf32>) -> tensor<3x3xf32>
  %e = dtf.exp %t : tensor<3x3xf32>
  %back = dtf.transpose %e axes [1, 0] : (tensor<3x3xf32>) -> tensor<3x3xf32>
  %y = dtf.pack %e, %back axis 0 : (tensor<3x3xf32>, tensor<3x3xf32>) -> tensor<2x3x3xf32>
  return %y : tensor<2x3x3xf32>
}
