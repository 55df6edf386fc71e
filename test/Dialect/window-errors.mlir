// RUN: dtf-opt %s --split-input-file --verify-diagnostics

func.func @stride(%x: tensor<1x4x4x1xf32>) {
  // expected-error @+1 {{a window's strides must be from 1 to 2147483647, not [0, 1]}}
  %y = dtf.pool max %x strides [0, 1] : (tensor<1x4x4x1xf32>) -> tensor<1x4x4x1xf32>
}

// -----

func.func @count(%x: tensor<1x4x4x1xf32>) {
  // expected-error @+1 {{expected 4 numbers, but got 2}}
  %y = dtf.pool max %x padding [1, 1] : (tensor<1x4x4x1xf32>) -> tensor<1x4x4x1xf32>
}

// -----

func.func @too_large(%x: tensor<1x4x4x1xf32>) {
  // expected-error @+2 {{a window of size 9 does not fit an image of size 4}}
  // expected-error @+1 {{failed to infer}}
  %y = dtf.pool max %x window [9, 1] : (tensor<1x4x4x1xf32>) -> tensor<1x4x4x1xf32>
  return
}

// -----

func.func @channels(%x: tensor<1x4x4x3xf32>, %w: tensor<1x1x2x1xf32>) {
  // expected-error @+2 {{cannot convolve 'tensor<1x4x4x3xf32>' with the filter 'tensor<1x1x2x1xf32>'}}
  // expected-error @+1 {{failed to infer}}
  %y = dtf.conv %x, %w : (tensor<1x4x4x3xf32>, tensor<1x1x2x1xf32>) -> tensor<1x4x4x1xf32>
  return
}

// -----

func.func @output(%dy: tensor<1x4x4x1xf32>, %w: tensor<2x2x1x1xf32>) {
  // expected-error @+1 {{has the output 'tensor<1x4x4x1xf32>' where its image gives 'tensor<1x3x3x1xf32>'}}
  %dx = dtf.conv_transpose %dy, %w : (tensor<1x4x4x1xf32>, tensor<2x2x1x1xf32>) -> tensor<1x4x4x1xf32>
  return
}

// -----

func.func @mean_of_integers(%x: tensor<1x4x4x1xi32>) {
  // expected-error @+1 {{takes a max, or the mean or the sum of floats}}
  %y = dtf.pool mean %x : (tensor<1x4x4x1xi32>) -> tensor<1x4x4x1xi32>
  return
}

// -----

func.func @unsigned(%x: tensor<1x4x4x1xui64>) {
  // expected-error @+1 {{does not take ui64}}
  %y = dtf.pool max %x : (tensor<1x4x4x1xui64>) -> tensor<1x4x4x1xui64>
  return
}

// -----

func.func @guided_sum(%x: tensor<1x4x4x1xf32>) {
  // expected-error @+1 {{can only be a max by an image like}}
  %y = dtf.pool sum %x by %x : (tensor<1x4x4x1xf32>, tensor<1x4x4x1xf32>) -> tensor<1x4x4x1xf32>
  return
}

// -----

func.func @no_guide(%dy: tensor<1x4x4x1xf32>) {
  // expected-error @+1 {{needs the image that a max was taken of}}
  %dx = dtf.unpool max %dy : tensor<1x4x4x1xf32>
  return
}

// -----

func.func @epilogue(%x: tensor<4x4xf32>, %bias: tensor<4xf32>) {
  // expected-error @+1 {{has the result 'tensor<4x5xf32>', but its product is 'tensor<4x4xf32>'}}
  %y = dtf.fused_matmul %x, %x plus %bias within 0.0, 1.0 : (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4xf32>) -> tensor<4x5xf32>
  return
}

// -----

func.func @scan(%x: tensor<4xf32>) {
  // expected-error @+1 {{takes a sum or a product, not a max}}
  %y = dtf.scan max %x axis 0 : tensor<4xf32>
  return
}

// -----

func.func @top(%x: tensor<f32>, %k: tensor<i64>) {
  // expected-error @+2 {{a scalar has no axis to search along}}
  // expected-error @+1 {{failed to infer}}
  %y = dtf.top_k %x, %k : (tensor<f32>) -> tensor<?xi64>
  return
}

// -----

func.func @bools(%x: tensor<4xi1>, %ids: tensor<4xi32>) {
  // expected-error @+1 {{cannot add rows of 'i1'}}
  %y = dtf.scatter add %x[%ids], %x : tensor<4xi1>, tensor<4xi32>, tensor<4xi1>
  return
}

// -----

func.func @item(%list: tensor<?x!dtf.box<tensor<f32>>>, %i: tensor<i64>) {
  // expected-error @+1 {{cannot take 'tensor<i32>' from a list of 'tensor<f32>'}}
  %y = dtf.item %list[%i] : tensor<?x!dtf.box<tensor<f32>>> -> tensor<i32>
  return
}

// -----

func.func @bias(%x: tensor<1x4x4x4xf32>, %bias: tensor<2xf32>) {
  // expected-error @+1 {{needs a scale and a bias of 'tensor<4xf32>', but has 'tensor<2xf32>'}}
  %y = dtf.fused_conv %x, %x plus %bias within 0.0, 1.0 : (tensor<1x4x4x4xf32>, tensor<1x4x4x4xf32>, tensor<2xf32>) -> tensor<1x4x1x4xf32>
  return
}

// -----

func.func @narrow(%x: tensor<4x4xf16>, %bias: tensor<4xf16>) {
  // expected-error @+1 {{takes 'f16' only in the partition of a GPU}}
  %y = dtf.fused_matmul %x, %x plus %bias within 0.0, 1.0 : (tensor<4x4xf16>, tensor<4x4xf16>, tensor<4xf16>) -> tensor<4x4xf16>
  return
}

// -----

!m = tensor<4x4xf32>
func.func @residual(%x: !m, %bias: tensor<4xf32>, %other: tensor<1x4xf32>) {
  // expected-error @+1 {{needs a residual of 'tensor<4x4xf32>', but has 'tensor<1x4xf32>'}}
  %y = dtf.fused_matmul %x, %x plus %bias onto %other within 0.0, 1.0 : (!m, !m, tensor<4xf32>, tensor<1x4xf32>) -> !m
  return
}

// -----

!m = tensor<4x4xf32>
func.func @residual_on_a_gpu(%x: !m, %bias: tensor<4xf32>)
    attributes {dtf.device = #dtf.device<"/job:localhost/replica:0/task:0/device:GPU:0">} {
  // expected-error @+1 {{takes no residual in the partition of a GPU}}
  %y = dtf.fused_matmul %x, %x plus %bias onto %x within 0.0, 1.0 : (!m, !m, tensor<4xf32>, !m) -> !m
  return
}

// -----

func.func @groups_of_bytes(%x: tensor<1x4x4x4xui8>, %w: tensor<1x1x2x4xi8>, %fill: tensor<ui8>) {
  // expected-error @+2 {{a widening convolution has one group}}
  // expected-error @+1 {{failed to infer}}
  %y = dtf.widening_conv %x, %w fill %fill : (tensor<1x4x4x4xui8>, tensor<1x1x2x4xi8>, tensor<ui8>) -> tensor<1x4x4x4xi32>
  return
}

// -----

!m = tensor<4x4xf32>
!v = tensor<4xf32>
func.func @two_scales(%x: !m, %v: !v) {
  // expected-error @+1 {{has 2 terms, but takes one scale at most, and no residual}}
  %y = "dtf.fused_matmul"(%x, %x, %v, %v, %v) <{high = 6.0, low = 0.0}> : (!m, !m, !v, !v, !v) -> !m
  return
}

// -----

!m = tensor<4x4xf32>
func.func @missing_residual(%x: !m, %v: tensor<4xf32>) {
  // expected-error @+1 {{has 0 terms, but takes one scale at most, and a residual}}
  %y = "dtf.fused_matmul"(%x, %x, %v) <{has_residual, high = 6.0, low = 0.0}> : (!m, !m, tensor<4xf32>) -> !m
  return
}
