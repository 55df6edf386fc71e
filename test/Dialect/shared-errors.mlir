// RUN: dtf-opt %s --split-input-file --verify-diagnostics

func.func @bad(%q: !dtf.queue<tensor<f32>>, %x: tensor<f32>) {
  // expected-error @+1 {{has 2 values for a queue of 1 components}}
  dtf.enqueue %q(%x, %x : tensor<f32>, tensor<f32>) : !dtf.queue<tensor<f32>>
  return
}

// -----

func.func @bad(%x: tensor<f32>) {
  %q = dtf.queue "q" : !dtf.queue<tensor<f32>> // expected-note {{the resource is declared here}}
  // expected-error @+1 {{has 'tensor<f32>' where its resource needs 'tensor<?xf32>'}}
  dtf.enqueue many %q(%x : tensor<f32>) : !dtf.queue<tensor<f32>>
  return
}

// -----

// expected-error @+1 {{a table's keys are strings or integers, not 'f32'}}
func.func private @bad(!dtf.table<f32, tensor<f32>>)

// -----

// expected-error @+1 {{a table's values have a static shape}}
func.func private @bad(!dtf.table<i64, tensor<?xf32>>)

// -----

func.func @bad(%x: tensor<f32>, %i: tensor<i32>) {
  // expected-error @+1 {{cannot take rows of a scalar}}
  dtf.scatter add %x[%i], %x : tensor<f32>, tensor<i32>, tensor<f32>
  return
}

// -----

func.func @bad(%x: tensor<3x2xf32>, %i: tensor<5xi32>) {
  // expected-error @+1 {{needs rows of 'tensor<5x2xf32>', but has 'tensor<3x2xf32>'}}
  dtf.scatter add %x[%i], %x : tensor<3x2xf32>, tensor<5xi32>, tensor<3x2xf32>
  return
}

// -----

func.func @bad(%x: tensor<f32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{'%s%n' is not a format for one 'f32'}}
  dtf.to_string %x, "%s%n" : (tensor<f32>) -> tensor<!dtf.string>
  return
}

// -----

func.func @bad(%x: tensor<f32>) {
  %list = dtf.list : tensor<?x!dtf.box<tensor<i32>>>
  // expected-error @+1 {{cannot put 'tensor<f32>' into a list of 'tensor<i32>'}}
  dtf.append %list, %x : tensor<?x!dtf.box<tensor<i32>>>, tensor<f32>
  return
}

// -----

func.func @bad(%x: tensor<f32>) {
  // expected-error @+1 {{one for each source}}
  dtf.gradients %x by(%x) : (tensor<f32>, tensor<f32>) -> tensor<f64>
  return
}
