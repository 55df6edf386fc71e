// RUN: dtf-opt %s --dtf-optimize | FileCheck %s

!image = tensor<?x8x8x3xf32>
!filter = tensor<3x3x3x4xf32>

// Zeros around an image add to the padding that its convolution has.
// CHECK-LABEL: @both_axes
// CHECK-NOT: = dtf.concat
// CHECK: dtf.conv %arg0, %arg1 padding [1, 2, 3, 2]
func.func @both_axes(%x: !image, %filter: !filter) -> tensor<?x?x?x4xf32> {
  %n = dtf.dim %x axis 0 : !image
  %fill = dtf.constant dense<0.0> : tensor<f32>
  %row = dtf.broadcast %fill sizes(%n) : (tensor<f32>) -> tensor<?x1x8x3xf32>
  %tall = dtf.concat %x, %row axis 1 : (!image, tensor<?x1x8x3xf32>) -> tensor<?x9x8x3xf32>
  %side = dtf.broadcast %fill sizes(%n) : (tensor<f32>) -> tensor<?x9x2x3xf32>
  %padded = dtf.concat %side, %tall, %side axis 2
      : (tensor<?x9x2x3xf32>, tensor<?x9x8x3xf32>, tensor<?x9x2x3xf32>) -> tensor<?x9x12x3xf32>
  %y = dtf.conv %padded, %filter padding [1, 1, 1, 0] : (tensor<?x9x12x3xf32>, !filter) -> tensor<?x?x?x4xf32>
  return %y : tensor<?x?x?x4xf32>
}

// A convolution pads only with zeros.
// CHECK-LABEL: @ones
// CHECK: = dtf.concat
func.func @ones(%x: !image, %filter: !filter) -> tensor<?x?x?x4xf32> {
  %n = dtf.dim %x axis 0 : !image
  %fill = dtf.constant dense<1.0> : tensor<f32>
  %row = dtf.broadcast %fill sizes(%n) : (tensor<f32>) -> tensor<?x1x8x3xf32>
  %padded = dtf.concat %x, %row axis 1 : (!image, tensor<?x1x8x3xf32>) -> tensor<?x9x8x3xf32>
  %y = dtf.conv %padded, %filter : (tensor<?x9x8x3xf32>, !filter) -> tensor<?x?x?x4xf32>
  return %y : tensor<?x?x?x4xf32>
}

// This padding depends on the padded size.
// CHECK-LABEL: @same
// CHECK: = dtf.concat
func.func @same(%x: !image, %filter: !filter) -> tensor<?x?x?x4xf32> {
  %n = dtf.dim %x axis 0 : !image
  %fill = dtf.constant dense<0.0> : tensor<f32>
  %row = dtf.broadcast %fill sizes(%n) : (tensor<f32>) -> tensor<?x1x8x3xf32>
  %padded = dtf.concat %x, %row axis 1 : (!image, tensor<?x1x8x3xf32>) -> tensor<?x9x8x3xf32>
  %y = dtf.conv %padded, %filter padding same : (tensor<?x9x8x3xf32>, !filter) -> tensor<?x?x?x4xf32>
  return %y : tensor<?x?x?x4xf32>
}

!padded = tensor<2x9x8x3xf32>
!output = tensor<2x7x6x4xf32>

// In training, both gradients pad too.
// CHECK-LABEL: @gradients
// CHECK-NOT: = dtf.concat
// CHECK: dtf.conv %arg0, %arg1 padding [0, 1, 0, 0]
// CHECK: dtf.conv_filter %arg0, %arg2 padding [0, 1, 0, 0]
// CHECK: dtf.conv_transpose %arg2, %arg1 padding [0, 1, 0, 0] {{.+}} -> tensor<2x8x8x3xf32>
// CHECK-NOT: = dtf.slice
func.func @gradients(%x: tensor<2x8x8x3xf32>, %filter: !filter, %dy: !output) -> (!output, !filter, tensor<2x8x8x3xf32>) {
  %zero = dtf.constant dense<0> : tensor<i64>
  %row = dtf.constant dense<0.0> : tensor<2x1x8x3xf32>
  %padded = dtf.concat %x, %row axis 1 : (tensor<2x8x8x3xf32>, tensor<2x1x8x3xf32>) -> !padded
  %y = dtf.conv %padded, %filter : (!padded, !filter) -> !output
  %dw = dtf.conv_filter %padded, %dy : (!padded, !output) -> !filter
  %whole = dtf.conv_transpose %dy, %filter : (!output, !filter) -> !padded
  %dx = dtf.slice %whole from(%zero, %zero, %zero, %zero) steps [1, 1, 1, 1] : (!padded) -> tensor<2x8x8x3xf32>
  return %y, %dw, %dx : !output, !filter, tensor<2x8x8x3xf32>
}

// No padding drops channels.
// CHECK-LABEL: @fewer_channels
// CHECK: = dtf.slice
func.func @fewer_channels(%filter: !filter, %dy: !output) -> tensor<2x8x8x2xf32> {
  %zero = dtf.constant dense<0> : tensor<i64>
  %whole = dtf.conv_transpose %dy, %filter : (!output, !filter) -> !padded
  %dx = dtf.slice %whole from(%zero, %zero, %zero, %zero) steps [1, 1, 1, 1] : (!padded) -> tensor<2x8x8x2xf32>
  return %dx : tensor<2x8x8x2xf32>
}
