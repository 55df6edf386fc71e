// RUN: dtf-opt %s --dtf-decompose | FileCheck %s

// The parts stay on the op's device.
// CHECK-LABEL: @softmax
// CHECK: dtf.reduce max %{{.+}} axes [1] on "/job:a"
// CHECK: %[[E:.+]] = dtf.exp %
// CHECK: dtf.reduce sum %[[E]] axes
// CHECK: dtf.mul %[[E]], %{{.+}} on "/job:a"
func.func @softmax(%x: tensor<?x10xf32>) -> tensor<?x10xf32> {
  %y = dtf.softmax %x on "/job:a" : tensor<?x10xf32>
  return %y : tensor<?x10xf32>
}

// CHECK-LABEL: @narrow_mean
// CHECK: dtf.reduce sum {{.+}} -> tensor<f32>
// CHECK: dtf.dim
// CHECK: dtf.div
// CHECK: dtf.cast {{.+}} -> tensor<f16>
func.func @narrow_mean(%x: tensor<?xf16>) -> tensor<f16> {
  %y = dtf.reduce mean %x axes [0] : (tensor<?xf16>) -> tensor<f16>
  return %y : tensor<f16>
}

// Threads can share the first of the two.
// CHECK-LABEL: @large_total
// CHECK: dtf.reduce sum {{.+}} axes [1]
// CHECK: dtf.reduce sum {{.+}} axes [0]
func.func @large_total(%x: tensor<999x999xf32>) -> tensor<f32> {
  %y = dtf.reduce sum %x axes [0, 1] : (tensor<999x999xf32>) -> tensor<f32>
  return %y : tensor<f32>
}

// CHECK-LABEL: @accumulate
// CHECK: dtf.update
// CHECK-NEXT: ^bb0(%[[OLD:.+]]: tensor<f32>):
// CHECK-NEXT: dtf.sub %[[OLD]], %arg0
func.func @accumulate(%x: tensor<f32>) {
  %v = dtf.variable "v" : tensor<f32>
  dtf.assign_sub %v, %x : tensor<f32>
  return
}

// CHECK-LABEL: @cube
// CHECK-NOT: dtf.pow
// CHECK-COUNT-2: dtf.mul
func.func @cube(%x: tensor<4xf32>) -> tensor<4xf32> {
  %three = dtf.constant dense<3.0> : tensor<f32>
  %y = dtf.pow %x, %three : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// Threads share the images of a batch, rather than their channels.
// CHECK-LABEL: @per_channel
// CHECK: dtf.reduce sum %{{.+}} axes [1, 2]
// CHECK: dtf.reduce sum %{{.+}} axes [0]
func.func @per_channel(%x: tensor<?x32x32x16xf32>) -> tensor<16xf32> {
  %y = dtf.reduce sum %x axes [0, 1, 2] : (tensor<?x32x32x16xf32>) -> tensor<16xf32>
  return %y : tensor<16xf32>
}

// CHECK-LABEL: @multiplier
// CHECK: dtf.conv {{.+}} (tensor<1x4x4x6xf32>, tensor<1x1x1x6xf32>)
func.func @multiplier(%x: tensor<1x4x4x3xf32>, %w: tensor<1x1x1x6xf32>) -> tensor<1x4x4x6xf32> {
  %y = dtf.conv %x, %w : (tensor<1x4x4x3xf32>, tensor<1x1x1x6xf32>) -> tensor<1x4x4x6xf32>
  return %y : tensor<1x4x4x6xf32>
}
