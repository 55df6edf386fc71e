// RUN: dtf-opt %s --split-input-file --verify-diagnostics | dtf-opt --split-input-file | FileCheck %s

// CHECK-LABEL: @indices
// CHECK: dtf.argsort %{{.+}} : (tensor<?x2xi64>) -> tensor<?xi64>
// CHECK: dtf.reshape_indices %{{.+}} from %{{.+}} to %{{.+}} :
// CHECK: dtf.fill_empty_rows %{{.+}} count %{{.+}} :
// CHECK: dtf.sparse_matmul[%{{.+}}, %{{.+}}] values(%{{.+}} : tensor<?xf32>), %{{.+}} count
func.func @indices(%i: tensor<?x2xi64>, %shape: tensor<2xi64>, %n: tensor<i64>, %v: tensor<?xf32>) {
  %order = dtf.argsort %i : (tensor<?x2xi64>) -> tensor<?xi64>
  %moved:2 = dtf.reshape_indices %i from %shape to %shape
      : (tensor<?x2xi64>, tensor<2xi64>, tensor<2xi64>) -> (tensor<?x2xi64>, tensor<2xi64>)
  %filled:3 = dtf.fill_empty_rows %i count %n : (tensor<?x2xi64>) -> (tensor<?x2xi64>, tensor<?xi1>, tensor<?xi64>)
  %y = dtf.sparse_matmul[%order, %order] values(%v : tensor<?xf32>), %v count %n
      : tensor<?xi64>, tensor<?xi64>, tensor<?xf32> -> tensor<?xf32>
  return
}

// -----

func.func @other_rows(%i: tensor<4xi64>, %x: tensor<5x3xf32>, %n: tensor<i64>) {
  // expected-error @+1 {{cannot make 'tensor<?x2xf32>' from the rows of 'tensor<5x3xf32>'}}
  %y = dtf.sparse_matmul[%i, %i], %x count %n : tensor<4xi64>, tensor<4xi64>, tensor<5x3xf32> -> tensor<?x2xf32>
  return
}

// -----

func.func @fewer_columns(%i: tensor<4xi64>, %j: tensor<3xi64>, %x: tensor<5xf32>, %n: tensor<i64>) {
  // expected-error @+1 {{needs as many rows as columns, but has 'tensor<4xi64>' and 'tensor<3xi64>'}}
  %y = dtf.sparse_matmul[%i, %j], %x count %n : tensor<4xi64>, tensor<3xi64>, tensor<5xf32> -> tensor<?xf32>
  return
}

// -----

func.func @more_values(%i: tensor<4xi64>, %x: tensor<5xf32>, %n: tensor<i64>) {
  // expected-error @+1 {{needs values of 'tensor<4xf32>', but has 'tensor<5xf32>'}}
  %y = dtf.sparse_matmul[%i, %i] values(%x : tensor<5xf32>), %x count %n
      : tensor<4xi64>, tensor<4xi64>, tensor<5xf32> -> tensor<?xf32>
  return
}

// -----

!sums = !dtf.accumulator<tensor<9x2xf32>>
func.func @wider_rows(%i: tensor<4xi64>, %x: tensor<4x3xf32>, %n: tensor<i64>) {
  %a = dtf.accumulator "a" sparse : !sums
  // expected-error @+1 {{has 'tensor<4x3xf32>' where its accumulator needs rows of 'tensor<9x2xf32>'}}
  dtf.accumulate_rows %a[%i], %x step %n : !sums, tensor<4xi64>, tensor<4x3xf32>
  return
}

// -----

func.func @no_such_input() {
  // expected-error @+1 {{cannot take input 0 of 0 row by row}}
  dtf.launch @no_such_input() dims [] loops [] shapes [] cost 1 sparse row_inputs [0] : () -> ()
  return
}

// -----

func.func @one_factor(%a: tensor<2x2xf32>) {
  // expected-error @+1 {{cannot take input 0 of 1 as a factor}}
  dtf.launch @one_factor(%a) dims [] loops [] shapes [] cost 1 product 0 : (tensor<2x2xf32>) -> ()
  return
}
