// RUN: dtf-opt %s --split-input-file --verify-diagnostics

!t = tensor<1x2x3x4xf32>
func.func @depth_not_last(%x: !t) {
  // expected-error @+1 {{needs axes that order 0, 1 and 2 and end in 3, but has [0, 1, 3, 2]}}
  %y = dtf.attention %x axes [0, 1, 3, 2], %x, %x scale 1.0 : (!t, !t, !t) -> !t
  return
}

// -----

!q = tensor<1x3x5x4xf32>
!k = tensor<1x2x5x4xf32>
func.func @groups_do_not_divide_heads(%q: !q, %k: !k) {
  // expected-error @+1 {{cannot attend with the operands}}
  %y = dtf.attention %q, %k, %k scale 1.0 : (!q, !k, !k) -> !q
  return
}

// -----

!t = tensor<1x2x3x4xf32>
func.func @result(%x: !t) {
  // expected-error @+1 {{gives 'tensor<1x2x3x4xf32>' in the usual order, unlike 'tensor<1x2x3x5xf32>'}}
  %y = dtf.attention %x, %x, %x scale 1.0 : (!t, !t, !t) -> tensor<1x2x3x5xf32>
  return
}

// -----

!t = tensor<1x2x3x3xf32>
func.func @narrow_bias(%x: !t, %bias: tensor<1x2x3x3xf16>) {
  // expected-error @+1 {{cannot add a bias of 'f16' to scores of 'f32'}}
  %y = dtf.attention %x, %x, %x scale 1.0 plus %bias : (!t, !t, !t, tensor<1x2x3x3xf16>) -> !t
  return
}

// -----

!x = tensor<1x32xf32>
!w = tensor<8x1x16xui8>
!s = tensor<8x1xf32>
func.func @bits(%x: !x, %w: !w, %s: !s) {
  // expected-error @+2 {{a weight has 2, 4 or 8 bits, not 3}}
  // expected-error @+1 {{failed to infer}}
  %y = dtf.quantized_matmul %x, %w bits 3 scales %s : (!x, !w, !s) -> tensor<1x8xf32>
  return
}

// -----

!x = tensor<1x32xf32>
!w = tensor<8x1x16xui8>
!s = tensor<8x2xf32>
func.func @scales(%x: !x, %w: !w, %s: !s) {
  // expected-error @+2 {{need a static shape, and for each block a scale and any zero}}
  // expected-error @+1 {{failed to infer}}
  %y = dtf.quantized_matmul %x, %w bits 4 scales %s : (!x, !w, !s) -> tensor<1x8xf32>
  return
}

// -----

!x = tensor<1x32xf32>
!w = tensor<8x1x16xui8>
!s = tensor<8x1xf32>
func.func @depth(%x: !x, %w: !w, %s: !s) {
  // expected-error @+2 {{cannot multiply 'tensor<1x32xf32>' by weights of depth 16}}
  // expected-error @+1 {{failed to infer}}
  %y = dtf.quantized_matmul %x, %w bits 8 scales %s : (!x, !w, !s) -> tensor<1x8xf32>
  return
}

// -----

func.func @starts_alone(%x: tensor<?x2xf32>, %starts: tensor<2xi64>) {
  // expected-error @+2 {{the starts and the length go together}}
  // expected-error @+1 {{failed to infer}}
  %y = dtf.extend %x, %x at %starts : tensor<2xi64> : tensor<?x2xf32>
  return
}

// -----

func.func @other_rows(%x: tensor<?x2xf32>, %rows: tensor<1x3xf32>) {
  // expected-error @+2 {{cannot extend 'tensor<?x2xf32>' by 'tensor<1x3xf32>'}}
  // expected-error @+1 {{failed to infer}}
  %y = dtf.extend %x, %rows : (tensor<?x2xf32>, tensor<1x3xf32>) -> tensor<?x3xf32>
  return
}

// -----

func.func @two_kinds(%a: tensor<2x2xf16>, %b: tensor<2x2xbf16>) {
  // expected-error @+2 {{there is no widening product of 'tensor<2x2xf16>' and 'tensor<2x2xbf16>'}}
  // expected-error @+1 {{failed to infer}}
  %y = dtf.widening_matmul %a, %b : (tensor<2x2xf16>, tensor<2x2xbf16>) -> tensor<2x2xf32>
  return
}

// -----

!t = tensor<1x2x3x4xf32>
func.func @gradients_out_of_order(%x: !t) {
  // expected-error @+1 {{needs one of 0, 1 and 2 for each result, in ascending order, but has [2, 1]}}
  %y:2 = dtf.attention_gradient of [2, 1] %x, %x, %x scale 1.0 given %x : (!t, !t, !t, !t) -> (!t, !t)
  return
}

// -----

!t = tensor<1x2x3x4xf32>
func.func @gradient_type(%x: !t) {
  // expected-error @+1 {{gives 'tensor<1x2x3x4xf32>' for operand 1, unlike 'tensor<1x2x9x4xf32>'}}
  %y = dtf.attention_gradient of [1] %x, %x, %x scale 1.0 given %x : (!t, !t, !t, !t) -> tensor<1x2x9x4xf32>
  return
}

// -----

!t = tensor<1x2x4x4xf32>
func.func @rotary_moves_the_depth(%x: !t) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{needs an order of four axes that keeps the last in place}}
  %y = dtf.rotary %x axes [0, 1, 3, 2] cosines %x sines %x : (!t, !t, !t) -> !t
  return
}

// -----

!t = tensor<1x2x4x3xf32>
func.func @rotary_of_odd_depth(%x: !t) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{needs a static, even depth, but has 'tensor<1x2x4x3xf32>'}}
  %y = dtf.rotary %x cosines %x sines %x : (!t, !t, !t) -> !t
  return
}

// -----

!t = tensor<1x2x4x6xf32>
func.func @rotary_with_too_few_angles(%x: !t, %sines: tensor<1x1x3x6xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{the table 'tensor<1x1x3x6xf32>' does not fit 'tensor<1x2x4x6xf32>'}}
  %y = dtf.rotary %x cosines %x sines %sines : (!t, !t, tensor<1x1x3x6xf32>) -> !t
  return
}

// -----

!t = tensor<1x2x4x6xf16>
func.func @narrow_rotary_on_a_cpu(%x: !t) {
  // expected-error @+1 {{takes 'f16' only on a GPU}}
  %y = dtf.rotary %x cosines %x sines %x : (!t, !t, !t) -> !t
  return
}
