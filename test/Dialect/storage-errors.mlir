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

// -----

func.func @histogram_of_strings(%x: tensor<2x!dtf.string>) {
  // expected-error @+1 {{needs numbers, but has 'tensor<2x!dtf.string>'; note the `whole` tensor}}
  dtf.summary histogram "x", %x : tensor<2x!dtf.string>
  return
}

// -----

func.func @one_image(%x: tensor<8x8x3xf32>) {
  // expected-error @+1 {{needs a batch of images of ui8, f16, f32 or f64, but has 'tensor<8x8x3xf32>'}}
  dtf.summary image "x", %x limit 1 : tensor<8x8x3xf32>
  return
}

// -----

func.func @sounds_without_a_rate(%x: tensor<1x8xf32>) {
  // expected-error @+1 {{needs a `rate` and a batch of sounds of f32}}
  dtf.summary audio "x", %x : tensor<1x8xf32>
  return
}
