// RUN: dtf-opt %s --split-input-file --verify-diagnostics

func.func @scalar_of_a_vector(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs a scalar, but has 'tensor<2xf32>'; reduce it, or ask for a histogram}}
  dtf.summary scalar "x", %x : tensor<2xf32>
  return
}

// -----

func.func @save_without_a_name(%prefix: tensor<!dtf.string>, %x: tensor<f32>) {
  // expected-error @+1 {{has 0 names and 1 parts for 1 values}}
  dtf.save(%x) as [] parts [""] in %prefix : (tensor<f32>)
  return
}

// -----

func.func @restore_without_a_part(%prefix: tensor<!dtf.string>) {
  // expected-error @+1 {{has 1 names and 0 parts for 1 values}}
  %x, %done = dtf.restore ["x"] parts [] in %prefix : (tensor<f32>)
  return
}
