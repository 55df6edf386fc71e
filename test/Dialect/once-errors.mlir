// RUN: dtf-opt %s --split-input-file --verify-diagnostics

func.func @unplaced() {
  // expected-error @+1 {{must be in a partition}}
  dtf.once : () {}
  return
}

// -----

func.func @nested() attributes {dtf.device = #dtf.device<"/cpu:0">} {
  dtf.once : () {
    // expected-error @+1 {{cannot be inside another}}
    dtf.once : () {}
  }
  return
}

// -----

func.func @effects() attributes {dtf.device = #dtf.device<"/cpu:0">} {
  // expected-error @+1 {{cannot hold 'dtf.random_uniform', which has effects}}
  dtf.once : () {
    %x, %drawn = dtf.random_uniform : tensor<f32>
  }
  return
}

// -----

func.func @types() attributes {dtf.device = #dtf.device<"/cpu:0">} {
  %x = dtf.once : (tensor<4xf32>) {
    %all = dtf.iota : tensor<4xi64>
    // expected-error @+1 {{gives 'tensor<4xi64>' for result 0, which is 'tensor<4xf32>'}}
    dtf.yield %all : tensor<4xi64>
  }
  return
}
