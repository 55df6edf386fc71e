// RUN: dtf-opt %s --split-input-file --verify-diagnostics

func.func @bad(%x: tensor<?x!dtf.string>) {
  // expected-error @+1 {{has no form 'fixed'; the forms are dense, padded, sparse}}
  %y = dtf.parse_example %x [fixed "a"] : (tensor<?x!dtf.string>) -> tensor<?xf32>
  return
}

// -----

func.func @bad(%x: tensor<?x!dtf.string>) {
  // expected-error @+1 {{has 1 results, but its features give 3}}
  %y = dtf.parse_example %x [sparse "a"] : (tensor<?x!dtf.string>) -> tensor<?xf32>
  return
}

// -----

func.func @bad(%x: tensor<?x!dtf.string>) {
  // expected-error @+1 {{feature "a" is a list, which only `sequences` have}}
  %y:2 = dtf.parse_example %x [dense_list "a"] : (tensor<?x!dtf.string>) -> (tensor<?x?xf32>, tensor<?xi64>)
  return
}

// -----

func.func @bad(%x: tensor<?x!dtf.string>) {
  // expected-error @+1 {{feature "a" gives 'tensor<?x?xf32>', but its result is 'tensor<?xf32>'}}
  %y = dtf.parse_example %x [padded "a"] : (tensor<?x!dtf.string>) -> tensor<?xf32>
  return
}

// -----

func.func @bad(%x: tensor<?x!dtf.string>) {
  // expected-error @+1 {{feature "a" needs a static shape for its items}}
  %y = dtf.parse_example %x [dense "a"] : (tensor<?x!dtf.string>) -> tensor<?x?xf32>
  return
}

// -----

func.func @bad(%x: tensor<?x!dtf.string>, %z: tensor<f32>) {
  // expected-error @+1 {{feature "a" is ragged, and so cannot have a default}}
  %y:2 = dtf.parse_example %x [ragged "a" else %z] : (tensor<?x!dtf.string>, tensor<f32>) -> (tensor<?xf32>, tensor<?xi64>)
  return
}

// -----

func.func @bad(%x: tensor<?x!dtf.string>, %z: tensor<f32>) {
  // expected-error @+1 {{feature "a" holds 'i64', but its default is 'tensor<f32>'}}
  %y = dtf.parse_example %x [dense "a" else %z] : (tensor<?x!dtf.string>, tensor<f32>) -> tensor<?xi64>
  return
}

// -----

func.func @bad(%x: tensor<?x!dtf.string>) {
  // expected-error @+1 {{needs a form for each key, and a key for each default}}
  "dtf.parse_example"(%x) <{keys = ["a"], forms = []}> : (tensor<?x!dtf.string>) -> ()
  return
}

// -----

func.func @bad(%x: tensor<?x!dtf.string>) {
  // expected-error @+1 {{needs a delimiter of one byte, but has '::'}}
  %y = dtf.parse_csv %x delimiter "::" : (tensor<?x!dtf.string>) -> tensor<?xi64>
  return
}

// -----

func.func @bad(%x: tensor<?x!dtf.string>, %z: tensor<f32>) {
  // expected-error @+1 {{has 1 defaults for 2 results}}
  %y:2 = dtf.parse_csv %x else(%z) : (tensor<?x!dtf.string>, tensor<f32>) -> (tensor<?xi64>, tensor<?xi64>)
  return
}

// -----

func.func @bad(%x: tensor<?x!dtf.string>) {
  // expected-error @+1 {{needs one column for each of its 2 results, in rising order, but has [2, 1]}}
  %y:2 = dtf.parse_csv %x columns [2, 1] : (tensor<?x!dtf.string>) -> (tensor<?xi64>, tensor<?xi64>)
  return
}

// -----

func.func @bad(%x: tensor<?x!dtf.string>, %z: tensor<f32>) {
  // expected-error @+1 {{gives 'tensor<?xf32>' as result 0, not 'tensor<?xi64>'}}
  %y = dtf.parse_csv %x else(%z) : (tensor<?x!dtf.string>, tensor<f32>) -> tensor<?xi64>
  return
}

// -----

func.func @bad(%x: tensor<?x!dtf.string>) {
  // expected-error @+1 {{gives 'tensor<?x?xi64>', not 'tensor<?xi64>'}}
  %y = dtf.decode_raw %x : (tensor<?x!dtf.string>) -> tensor<?xi64>
  return
}

// -----

func.func @bad(%x: tensor<!dtf.string>) {
  // expected-error @+1 {{gives 1, 3 or 4 channels, not 2}}
  %y = dtf.decode_image %x channels 2 : tensor<?x?x?xui8>
  return
}

// -----

func.func @bad(%x: tensor<!dtf.string>) {
  // expected-error @+1 {{shrinks by a ratio of 1, 2, 4 or 8, not 3}}
  %y = dtf.decode_image %x ratio 3 : tensor<?x?x?xui8>
  return
}

// -----

func.func @bad(%r: !dtf.reader, %q: !dtf.queue<tensor<f32>>) {
  // expected-error @+1 {{needs a queue of file names}}
  %y:3 = dtf.reader_read %r from %q : !dtf.queue<tensor<f32>> -> tensor<!dtf.string>
  return
}

// -----

func.func @bad(%r: !dtf.reader, %q: !dtf.queue<tensor<!dtf.string>>) {
  // expected-error @+1 {{gives vectors with a count and scalars without}}
  %y:3 = dtf.reader_read %r from %q : !dtf.queue<tensor<!dtf.string>> -> tensor<?x!dtf.string>
  return
}

// -----

func.func @bad(%a: !dtf.area, %n: tensor<i64>) {
  // expected-error @+1 {{needs one field of the item for each of its 1 values, in rising order, but has [2]}}
  dtf.stage %a[%n] (%n : tensor<i64>) fields [2] width 2
  return
}
