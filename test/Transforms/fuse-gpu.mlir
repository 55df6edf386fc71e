// RUN: dtf-opt %s --split-input-file --dtf-decompose --canonicalize --dtf-fuse --dtf-fuse-rows | FileCheck %s

!narrow = tensor<64x32xbf16>
!wide = tensor<64x32xf32>

// A second user computes the error function again from 16 bits, rather than read it in 32.
// CHECK-LABEL: @repeats
// CHECK: dtf.fusion : (tensor<64x32xbf16>) {
// CHECK:   dtf.erf
// CHECK: dtf.scan
// CHECK: dtf.fusion : (tensor<64x32xf32>) {
// CHECK:   dtf.erf
func.func @repeats(%x: !narrow) -> (!narrow, !wide) attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %wide = dtf.cast %x : (!narrow) -> !wide
  %bent = dtf.erf %wide : !wide
  %y = dtf.cast %bent : (!wide) -> !narrow
  %other = dtf.iota : tensor<32xf32>
  %later = dtf.scan sum %other axis 0 : tensor<32xf32>
  %z = dtf.mul %bent, %later : (!wide, tensor<32xf32>) -> !wide
  return %y, %z : !narrow, !wide
}

// A sum of two tensors is less to read than they are, so it is stored.
// CHECK-LABEL: @stores
// CHECK: dtf.add
// CHECK-NOT: dtf.add
func.func @stores(%a: !wide, %b: !wide) -> !wide attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %sum = dtf.add %a, %b : !wide
  %bent = dtf.erf %sum : !wide
  %later = dtf.scan sum %bent axis 0 : !wide
  %z = dtf.mul %sum, %later : !wide
  return %z : !wide
}

// -----

!m = tensor<64x32xf32>

// The sum over the batch leaves the work on rows in one kernel, and a sum of one element is none.
// CHECK-LABEL: @rows_and_columns
// CHECK: dtf.fusion
// CHECK-NOT: dtf.fusion
// CHECK:   dtf.reduce sum {{.+}} axes [1]
// CHECK-NOT: {{dtf.fusion|dtf.reduce}}
// CHECK:   dtf.sub
// CHECK: dtf.fusion
// CHECK-NEXT: dtf.reduce sum {{.+}} axes [0]
func.func @rows_and_columns(%x: !m) -> (!m, tensor<32xf32>) attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %sums = dtf.reduce sum %x axes [1] : (!m) -> tensor<64xf32>
  %column = dtf.expand_dims %sums axes [1] : (tensor<64xf32>) -> tensor<64x1xf32>
  %same = dtf.reduce sum %column axes [1] : (tensor<64x1xf32>) -> tensor<64xf32>
  %again = dtf.expand_dims %same axes [1] : (tensor<64xf32>) -> tensor<64x1xf32>
  %y = dtf.sub %x, %again : (!m, tensor<64x1xf32>) -> !m
  %total = dtf.reduce sum %y axes [0] : (!m) -> tensor<32xf32>
  return %y, %total : !m, tensor<32xf32>
}

// Both of a softmax's loops would compute the exponentials, but in one kernel they do so once.
// CHECK-LABEL: @softmax
// CHECK: dtf.exp %
// CHECK-NOT: dtf.exp %
func.func @softmax(%x: !m) -> !m attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %y = dtf.softmax %x : !m
  return %y : !m
}

// -----

!large = tensor<1024x1024xf32>

// Each thread of a large loop would compute the power for only a few elements.
// CHECK-LABEL: @scalars
// CHECK: dtf.fusion : (tensor<f32>) {
// CHECK-NEXT: dtf.pow
// CHECK: dtf.fusion : (tensor<1024x1024xf32>) {
// CHECK-NEXT: dtf.mul
func.func @scalars(%x: !large, %a: tensor<f32>, %b: tensor<f32>) -> !large
    attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %power = dtf.pow %a, %b : tensor<f32>
  %y = dtf.mul %x, %power : (!large, tensor<f32>) -> !large
  return %y : !large
}
