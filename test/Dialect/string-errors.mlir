// RUN: dtf-opt %s --split-input-file --verify-diagnostics

func.func @bad(%s: tensor<2x!dtf.string>, %n: tensor<3xi64>) {
  // expected-error @+1 {{needs a start and a length that are scalars or have the shape of 'tensor<2x!dtf.string>', but has 'tensor<3xi64>'}}
  dtf.substring %s from %n length %n : (tensor<2x!dtf.string>, tensor<3xi64>, tensor<3xi64>) -> tensor<2x!dtf.string>
  return
}

// -----

func.func @bad(%s: tensor<2x!dtf.string>) {
  // expected-error @+1 {{needs a key of 2 integers for 'sip', but has 0}}
  dtf.hash sip %s : (tensor<2x!dtf.string>) -> tensor<2xi64>
  return
}

// -----

func.func @bad(%n: tensor<2xi64>) {
  // expected-error @+1 {{gives one hash for each row of 'tensor<2xi64>', but its result is 'tensor<2xi64>'}}
  dtf.hash farm %n : tensor<2xi64>
  return
}

// -----

func.func @bad() {
  // expected-error @+1 {{needs at least one column}}
  dtf.cross : () -> (tensor<?x2xi64>, tensor<?xi64>, tensor<2xi64>)
  return
}

// -----

func.func @bad(%n: tensor<2xi64>) {
  // expected-error @+1 {{needs indices, values and a shape for each sparse column, but has 1 tensors}}
  dtf.cross sparse(%n) : (tensor<2xi64>) -> (tensor<?x2xi64>, tensor<?xi64>, tensor<2xi64>)
  return
}

// -----

!v = tensor<2xi64>
func.func @bad(%n: !v) {
  // expected-error @+1 {{needs an i64 matrix for the indices of sparse column 0, but has 'tensor<2xi64>'}}
  dtf.cross sparse(%n, %n, %n) : (!v, !v, !v) -> (tensor<?x2xi64>, tensor<?xi64>, !v)
  return
}

// -----

func.func @bad(%n: tensor<i64>) {
  // expected-error @+1 {{needs a vector or a matrix for a dense column, but has 'tensor<i64>'}}
  dtf.cross dense(%n) : (tensor<i64>) -> (tensor<?x2xi64>, tensor<?xi64>, tensor<2xi64>)
  return
}

// -----

func.func @bad(%s: tensor<?x!dtf.string>, %n: tensor<2xi64>) {
  // expected-error @+1 {{needs widths from 1 to 2147483647, but has 0}}
  dtf.ngrams %s splits %n widths [2, 0] : (tensor<?x!dtf.string>, tensor<2xi64>) -> (tensor<?x!dtf.string>, tensor<2xi64>)
  return
}

// -----

func.func @bad(%x: tensor<2x3xf32>, %sorted: tensor<4x3xf32>) {
  // expected-error @+1 {{needs a sorted vector, or a matrix with a row for each row of 'tensor<2x3xf32>', but has 'tensor<4x3xf32>'}}
  dtf.search_sorted %x in %sorted : (tensor<2x3xf32>, tensor<4x3xf32>) -> tensor<2x3xi64>
  return
}

// -----

func.func @bad(%n: tensor<2xi64>) {
  // expected-error @+1 {{takes weights if its distribution is 'fixed', and only then}}
  dtf.sample_candidates fixed %n count 2 range 3 : tensor<2xi64> -> tensor<2xi64>, tensor<2xf32>, tensor<2xf32>
  return
}

// -----

func.func @bad(%n: tensor<2xi64>) {
  // expected-error @+1 {{cannot draw 2 unique classes from 1}}
  dtf.sample_candidates uniform %n count 2 range 1 unique : tensor<2xi64> -> tensor<2xi64>, tensor<2xf32>, tensor<2xf32>
  return
}

// -----

func.func @bad(%n: tensor<2xi64>) {
  // expected-error @+1 {{can weigh at most 1073741824 classes, but its range is 2000000000}}
  dtf.sample_candidates learned %n count 2 range 2000000000 : tensor<2xi64> -> tensor<2xi64>, tensor<2xf32>, tensor<2xf32>
  return
}
