// RUN: dtf-opt %s --dtf-hoist-constant-work | dtf-opt | FileCheck %s --implicit-check-not=dtf.once

!w = tensor<256x256xf32>
!narrow = tensor<256x256xbf16>
!v = tensor<256xf32>
#cpu = #dtf.device<"/job:worker/replica:0/task:0/device:CPU:0">
#gpu = #dtf.device<"/job:worker/replica:0/task:0/device:GPU:0">
#a = #dtf.parameter<"absent", offset = 0, size = 262144, hash = "0123456789abcdef0123456789abcdef"> : !w
#b = #dtf.parameter<"absent", offset = 262144, size = 262144, hash = "0123456789abcdef0123456789abcdef"> : !w
#narrow = #dtf.parameter<"absent", offset = 0, size = 131072, hash = "0123456789abcdef0123456789abcdef"> : !narrow

// Each matrix has a region of its own, with a copy of the small value that both need.
// CHECK-LABEL: @layers
// CHECK-NOT: dtf.constant
// CHECK: %[[A:.+]] = dtf.once : (tensor<256x256xf32>) {
// CHECK:   offset = 0
// CHECK:   dtf.sqrt
// CHECK:   dtf.div
// CHECK: dtf.matmul %arg0, %[[A]]
// CHECK: %[[B:.+]] = dtf.once
// CHECK:   offset = 262144
// CHECK:   dtf.sqrt
// CHECK:   dtf.transpose
// CHECK: dtf.matmul %{{.+}}, %[[B]]
func.func @layers(%x: !w) -> !w attributes {dtf.device = #cpu} {
  %a = dtf.constant #a
  %b = dtf.constant #b
  %depth = dtf.constant dense<256.0> : tensor<f32>
  %root = dtf.sqrt %depth : tensor<f32>
  %first = dtf.div %a, %root : (!w, tensor<f32>) -> !w
  %hidden = dtf.matmul %x, %first : !w
  %scaled = dtf.div %b, %root : (!w, tensor<f32>) -> !w
  %second = dtf.transpose %scaled axes [1, 0] : !w
  %y = dtf.matmul %hidden, %second : !w
  return %y : !w
}

// Weights stay narrow, though the work on them may pass through a wider type.
// CHECK-LABEL: @widening
// CHECK: dtf.once : (tensor<256x256xbf16>) {
// CHECK:   dtf.exp
// CHECK:   dtf.yield
// CHECK: dtf.cast {{.+}} -> tensor<256x256xf32>
func.func @widening(%x: !w) -> !w attributes {dtf.device = #cpu} {
  %stored = dtf.constant #narrow
  %wide = dtf.cast %stored : (!narrow) -> !w
  %exp = dtf.exp %wide : !w
  %rounded = dtf.cast %exp : (!w) -> !narrow
  %again = dtf.cast %rounded : (!narrow) -> !w
  %y = dtf.matmul %x, %again : !w
  return %y : !w
}

// The steps need the weights as they are too. A small result is kept all the same, but not its broadcast.
// CHECK-LABEL: @summary
// CHECK: %[[SUMS:.+]] = dtf.once : (tensor<256xf32>)
// CHECK:   dtf.yield
// CHECK: dtf.broadcast %[[SUMS]]
func.func @summary(%x: !w) -> !w attributes {dtf.device = #cpu} {
  %a = dtf.constant #a
  %sums = dtf.reduce sum %a axes [0] : (!w) -> !v
  %spread = dtf.broadcast %sums : (!v) -> !w
  %p = dtf.matmul %x, %a : !w
  %y = dtf.div %p, %spread : !w
  return %y : !w
}

// A large one would hold them twice.
// CHECK-LABEL: @shared
func.func @shared(%x: !w) -> !w attributes {dtf.device = #cpu} {
  %a = dtf.constant #a
  %squares = dtf.mul %a, %a : !w
  %p = dtf.matmul %x, %a : !w
  %y = dtf.add %p, %squares : !w
  return %y : !w
}

// Fills, scalars and views cost a step nothing, and no step's work needs what is only fetched.
// CHECK-LABEL: @not_worth_it
func.func @not_worth_it(%x: !w) -> (!w, !w) attributes {dtf.device = #cpu} {
  %ones = dtf.constant dense<1.0> : !w
  %fill = dtf.exp %ones : !w
  %two = dtf.constant dense<2.0> : tensor<f32>
  %root = dtf.sqrt %two : tensor<f32>
  %a = dtf.constant #a
  %view = dtf.identity %a : !w
  %0 = dtf.add %x, %fill : !w
  %1 = dtf.mul %0, %root : (!w, tensor<f32>) -> !w
  %2 = dtf.matmul %1, %view : !w
  %b = dtf.constant #b
  %fetched = dtf.exp %b : !w
  return %2, %fetched : !w, !w
}

// Work in a branch waits until that is taken.
// CHECK-LABEL: @branch
// CHECK: dtf.if
// CHECK-NEXT: dtf.once
// CHECK:   dtf.gather
func.func @branch(%taken: tensor<i1>, %x: !v) -> !v attributes {dtf.device = #cpu} {
  %a = dtf.constant #a
  %index = dtf.constant dense<300> : tensor<i64>
  %y = dtf.if %taken : (!v) {
    %row = dtf.gather %a[%index] axis 0 : (!w, tensor<i64>) -> !v
    %sum = dtf.add %x, %row : !v
    dtf.yield %sum : !v
  } else {
    dtf.yield %x : !v
  }
  return %y : !v
}

// A GPU reports a bad index late, but the runtime waits for that before it keeps the result.
// CHECK-LABEL: @late_check
// CHECK: dtf.once
// CHECK: dtf.gather
func.func @late_check(%x: !v) -> !v attributes {dtf.device = #gpu} {
  %a = dtf.constant #a
  %index = dtf.constant dense<300> : tensor<i64>
  %row = dtf.gather %a[%index] axis 0 : (!w, tensor<i64>) -> !v
  %y = dtf.add %x, %row : !v
  return %y : !v
}
