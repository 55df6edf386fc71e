// RUN: dtf-opt %s --split-input-file --verify-diagnostics

func.func @half_a_part(%n: tensor<i64>) {
  // expected-error @+1 {{needs a part's start and the whole's size, but has 1 numbers}}
  %x, %t = dtf.random_uniform part(%n) : tensor<2xf32>
  return
}

// -----

func.func @no_such_axis(%n: tensor<i64>) {
  // expected-error @+1 {{axis 1}}
  %x, %t = dtf.random_normal part(%n, %n) axis 1 : tensor<2xf32>
  return
}

// -----

// expected-error @+1 {{'dtf.rows_apart' must be a unit attribute}}
func.func @apart() attributes {dtf.rows_apart = false} {
  return
}

// -----

// expected-error @+1 {{'dtf.steps_in_flight' must be a positive integer}}
func.func @no_steps() attributes {dtf.steps_in_flight = 0} {
  return
}
