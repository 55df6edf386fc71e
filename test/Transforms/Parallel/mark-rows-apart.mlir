// RUN: dtf-opt %s --split-input-file --dtf-mark-rows-apart=explain --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=dtf.rows_apart

// Weights and feeds without rows are the same for every row.
// CHECK-LABEL: func.func @layer
// CHECK-SAME: dtf.rows_apart
func.func @layer(%x: tensor<?x4xf32>, %scale: tensor<f32>) -> tensor<?x2xf32> {
  %variable = dtf.variable "w" : tensor<4x2xf32>
  %w, %read = dtf.read %variable : tensor<4x2xf32>
  %product = dtf.matmul %x, %w : (tensor<?x4xf32>, tensor<4x2xf32>) -> tensor<?x2xf32>
  %scaled = dtf.mul %product, %scale : (tensor<?x2xf32>, tensor<f32>) -> tensor<?x2xf32>
  %y = dtf.softmax %scaled : tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}

// -----

// The rows may merge with another axis and come back, and their number may size a tensor.
// CHECK-LABEL: func.func @merged
// CHECK-SAME: dtf.rows_apart
func.func @merged(%x: tensor<?x?x4xf32>) -> tensor<?x?x4xf32> {
  %rows = dtf.dim %x axis 0 : tensor<?x?x4xf32>
  %length = dtf.dim %x axis 1 : tensor<?x?x4xf32>
  %rest = dtf.constant dense<-1> : tensor<i64>
  %flat = dtf.reshape %x sizes(%rest) : (tensor<?x?x4xf32>) -> tensor<?x4xf32>
  %all = dtf.mul %rows, %length : tensor<i64>
  %one = dtf.constant dense<1.0> : tensor<f32>
  %ones = dtf.broadcast %one sizes(%all) : (tensor<f32>) -> tensor<?x4xf32>
  %sum = dtf.add %flat, %ones : tensor<?x4xf32>
  %y = dtf.reshape %sum sizes(%rows, %length) : (tensor<?x4xf32>) -> tensor<?x?x4xf32>
  return %y : tensor<?x?x4xf32>
}

// -----

// A check that holds for a batch holds for each of its rows.
// CHECK-LABEL: func.func @checked
// CHECK-SAME: dtf.rows_apart
func.func @checked(%x: tensor<?xi1>) -> tensor<?xi1> {
  %all = dtf.reduce min %x axes [0] : (tensor<?xi1>) -> tensor<i1>
  dtf.assert %all, "all" : tensor<i1>
  return %x : tensor<?xi1>
}

// -----

// This one could pass thanks to another caller's row.
func.func @checked_for_any(%x: tensor<?xi1>) -> tensor<?xi1> {
  %any = dtf.reduce max %x axes [0] : (tensor<?xi1>) -> tensor<i1>
  // expected-remark @+1 {{'dtf.assert' may not keep them apart}}
  dtf.assert %any, "any" : tensor<i1>
  return %x : tensor<?xi1>
}

// -----

// One number from all rows is enough to mix them.
func.func @normalized(%x: tensor<?xf32>) -> tensor<?xf32> {
  // expected-remark @+1 {{the rows of 'normalized' cannot be joined: 'dtf.reduce' may not keep them apart}}
  %most = dtf.reduce max %x axes [0] : (tensor<?xf32>) -> tensor<f32>
  %y = dtf.div %x, %most : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// Each row meets each row of the other feed.
func.func @pairs(%a: tensor<?x4xf32>, %b: tensor<?x4xf32>) -> tensor<?x?xf32> {
  // expected-remark @+1 {{'dtf.matmul'}}
  %y = dtf.matmul %a, %b transposed : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// The results depend on how many rows there are.
func.func @counted(%x: tensor<?xi64>) -> tensor<?xi64> {
  %rows = dtf.dim %x axis 0 : tensor<?xi64>
  // expected-remark @+1 {{'dtf.mul'}}
  %y = dtf.mul %x, %rows : (tensor<?xi64>, tensor<i64>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}

// -----

// They depend on where a row stands.
func.func @numbered(%x: tensor<?xi64>) -> tensor<?xi64> {
  %rows = dtf.dim %x axis 0 : tensor<?xi64>
  // expected-remark @+1 {{'dtf.iota'}}
  %places = dtf.iota sizes(%rows) : tensor<?xi64>
  %y = dtf.add %x, %places : tensor<?xi64>
  return %y : tensor<?xi64>
}

// -----

// Two rows would fill three, of which one has parts of both.
func.func @recut(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %rest = dtf.constant dense<-1> : tensor<i64>
  // expected-remark @+1 {{'dtf.reshape'}}
  %y = dtf.reshape %x sizes(%rest) : (tensor<?x3xf32>) -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}

// -----

// The number of rows sizes an axis that does not hold them.
func.func @folded(%x: tensor<?x2xf32>) -> tensor<2x?xf32> {
  %rows = dtf.dim %x axis 0 : tensor<?x2xf32>
  // expected-remark @+1 {{'dtf.reshape'}}
  %y = dtf.reshape %x sizes(%rows) : (tensor<?x2xf32>) -> tensor<2x?xf32>
  return %y : tensor<2x?xf32>
}

// -----

func.func @transposed(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = dtf.transpose %x axes [1, 0] : tensor<?x?xf32>
  // expected-remark @+1 {{a fetch does not have them on its first axis}}
  return %y : tensor<?x?xf32>
}

// -----

// A joined step would count once for all its callers.
func.func @counts_calls(%x: tensor<?xf32>) -> tensor<?xf32> {
  %calls = dtf.variable "calls" : tensor<i64>
  %one = dtf.constant dense<1> : tensor<i64>
  // expected-remark @+1 {{'dtf.assign_add'}}
  dtf.assign_add %calls, %one : tensor<i64>
  return %x : tensor<?xf32>
}

// -----

// A mark that is not true is taken away.
// expected-remark @+1 {{no feed has an open first size}}
func.func @fixed(%x: tensor<2xf32>) -> tensor<2xf32> attributes {dtf.rows_apart} {
  return %x : tensor<2xf32>
}
