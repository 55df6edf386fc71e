// RUN: dtf-opt %s --dtf-order-effects --dtf-decompose --canonicalize --dtf-fuse --dtf-fuse-updates -o %t
// RUN: FileCheck %s < %t
// RUN: dtf-opt %t --dtf-convert-to-linalg | FileCheck %s --check-prefix=LAUNCH

!batch = tensor<?x512xf32>
!w = tensor<512x512xf32>

// The update takes in its gradient, and waits for the other product that reads the weights.
// CHECK-LABEL: @dense_layer
// CHECK: %[[DX:.+]] = dtf.matmul %arg1, %{{.+}} transposed
// CHECK: %[[DONE:.+]] = dtf.await %[[DX]]
// CHECK: dtf.update {{.+}}%[[DONE]])
// CHECK-NEXT: ^bb0
// CHECK-NEXT: dtf.matmul %arg0 transposed, %arg1
// LAUNCH-LABEL: @dense_layer
// LAUNCH: dtf.launch @kernels::@{{.+}}(%{{.+}}, %arg0, %arg1) {{.+}} product 1
// LAUNCH-NEXT: return
func.func @dense_layer(%x: !batch, %dy: !batch) -> !batch {
  %w = dtf.variable "w" : !w
  %weights, %t = dtf.read %w : !w
  %dw = dtf.matmul %x transposed, %dy : (!batch, !batch) -> !w
  %dx = dtf.matmul %dy, %weights transposed : (!batch, !w) -> !batch
  dtf.assign_sub %w, %dw : !w
  return %dx : !batch
}

// CHECK-LABEL: @fetched
// CHECK: dtf.matmul
// CHECK: dtf.update
func.func @fetched(%x: !batch, %dy: !batch) -> !w {
  %w = dtf.variable "w" : !w
  %dw = dtf.matmul %x transposed, %dy : (!batch, !batch) -> !w
  dtf.assign_sub %w, %dw : !w
  return %dw : !w
}

// Beside such a product, the update takes no time.
// CHECK-LABEL: @large_batch
// CHECK: dtf.matmul
// CHECK: dtf.update
func.func @large_batch(%x: tensor<4096x512xf32>) {
  %w = dtf.variable "w" : !w
  %dw = dtf.matmul %x transposed, %x : (tensor<4096x512xf32>, tensor<4096x512xf32>) -> !w
  dtf.assign_sub %w, %dw : !w
  return
}

// A block of this operand is not where that of the weights is.
// CHECK-LABEL: @scaled_by_a_row
// CHECK: dtf.matmul
// CHECK: dtf.update
func.func @scaled_by_a_row(%x: !batch, %rates: tensor<512xf32>) {
  %w = dtf.variable "w" : !w
  %dw = dtf.matmul %x transposed, %x : (!batch, !batch) -> !w
  %step = dtf.mul %dw, %rates : (!w, tensor<512xf32>) -> !w
  dtf.assign_sub %w, %step : !w
  return
}

// CHECK-LABEL: @stored_whole
// CHECK: dtf.matmul
// CHECK: dtf.update
func.func @stored_whole(%x: !batch) {
  %last = dtf.variable "last" : !w
  %dw = dtf.matmul %x transposed, %x : (!batch, !batch) -> !w
  %new, %done = dtf.update %last : !w {
  ^bb0(%old: !w):
    dtf.yield %dw : !w
  }
  return
}
