// RUN: dtf-opt %s --dtf-fuse-epilogues | FileCheck %s

!image = tensor<?x8x8x4xf32>
!m = tensor<?x4xf32>

// A batch norm and a Relu6 after a convolution.
// CHECK-LABEL: @whole
// CHECK-SAME: %[[X:[^:]+]]: {{[^,]+}}, %[[W:[^:]+]]: {{[^,]+}}, %[[SCALE:[^:]+]]: {{[^,]+}}, %[[BIAS:[^:]+]]:
// CHECK: %[[Y:.+]] = dtf.fused_conv %[[X]], %[[W]] padding same times %[[SCALE]] plus %[[BIAS]] within 0.0{{.*}}, 6.0
// CHECK-NEXT: return %[[Y]]
func.func @whole(%x: !image, %w: tensor<3x3x4x4xf32>, %scale: tensor<4xf32>, %bias: tensor<4xf32>) -> !image {
  %zero = dtf.constant dense<0.0> : tensor<f32>
  %six = dtf.constant dense<6.0> : tensor<f32>
  %0 = dtf.conv %x, %w padding same : (!image, tensor<3x3x4x4xf32>) -> !image
  %1 = dtf.mul %0, %scale : (!image, tensor<4xf32>) -> !image
  %2 = dtf.add %bias, %1 : (tensor<4xf32>, !image) -> !image
  %3 = dtf.maximum %2, %zero : (!image, tensor<f32>) -> !image
  %4 = dtf.minimum %3, %six : (!image, tensor<f32>) -> !image
  return %4 : !image
}

// The epilogue ends at a value that something else needs.
// CHECK-LABEL: @needed
// CHECK: %[[Y:.+]] = dtf.fused_matmul %{{.+}}, %{{.+}} transposed plus
// CHECK: dtf.maximum %[[Y]]
func.func @needed(%x: !m, %w: tensor<4x4xf32>, %bias: tensor<1x4xf32>) -> (!m, !m) {
  %zero = dtf.constant dense<0.0> : tensor<f32>
  %0 = dtf.matmul %x, %w transposed : (!m, tensor<4x4xf32>) -> !m
  %1 = dtf.add %0, %bias : (!m, tensor<1x4xf32>) -> !m
  %2 = dtf.maximum %1, %zero : (!m, tensor<f32>) -> !m
  return %1, %2 : !m, !m
}

!big = tensor<256x256xf32>

// Of two products in a sum, the later adds the earlier.
// CHECK-LABEL: @residual(
// CHECK: %[[FIRST:.+]] = dtf.matmul %arg0, %arg0
// CHECK: %[[Y:.+]] = dtf.fused_matmul %arg1, %arg1 plus %{{.+}} onto %[[FIRST]] within 0.0
// CHECK-NEXT: return %[[Y]]
func.func @residual(%a: !big, %b: !big) -> !big {
  %zero = dtf.constant dense<0.0> : tensor<f32>
  %0 = dtf.matmul %a, %a : !big
  %1 = dtf.matmul %b, %b : !big
  %2 = dtf.add %0, %1 : !big
  %3 = dtf.maximum %2, %zero : (!big, tensor<f32>) -> !big
  return %3 : !big
}

// The product is computed while the other term is still on its way.
// CHECK-LABEL: @received_residual
// CHECK-NOT: fused
func.func @received_residual(%a: !big) -> !big
    attributes {dtf.device = #dtf.device<"/job:worker/replica:0/task:0/device:CPU:0">} {
  %other, %done = dtf.recv from "/job:worker/replica:0/task:1/device:CPU:0" channel 0 : !big
  %0 = dtf.matmul %a, %a : !big
  %1 = dtf.add %0, %other : !big
  return %1 : !big
}

// An open size may turn out to be 1, and broadcast.
// CHECK-LABEL: @residual_of_another_shape
// CHECK-NOT: fused
func.func @residual_of_another_shape(%x: !m, %w: tensor<4x4xf32>, %other: !m) -> !m {
  %0 = dtf.matmul %x, %w : (!m, tensor<4x4xf32>) -> !m
  %1 = dtf.add %0, %other : !m
  return %1 : !m
}

// A bias runs along the last axis.
// CHECK-LABEL: @column
// CHECK-NOT: fused
func.func @column(%x: tensor<4x4xf32>, %column: tensor<4x1xf32>) -> tensor<4x4xf32> {
  %0 = dtf.matmul %x, %x : tensor<4x4xf32>
  %1 = dtf.add %0, %column : (tensor<4x4xf32>, tensor<4x1xf32>) -> tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}

// CHECK-LABEL: @on_a_gpu
// CHECK: dtf.fused_matmul
func.func @on_a_gpu(%x: tensor<4x4xf32>, %bias: tensor<4xf32>) -> tensor<4x4xf32>
    attributes {dtf.device = #dtf.device<"/job:localhost/replica:0/task:0/device:GPU:0">} {
  %0 = dtf.matmul %x, %x : tensor<4x4xf32>
  %1 = dtf.add %0, %bias : (tensor<4x4xf32>, tensor<4xf32>) -> tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}

#gpu = #dtf.device<"/job:localhost/replica:0/task:0/device:GPU:0">
!half = tensor<4x4xbf16>
!row = tensor<4xbf16>
!halves = tensor<1x8x8x4xbf16>

// Only a GPU multiplies in 16 bits.
// CHECK-LABEL: @narrow_on_a_gpu
// CHECK: dtf.fused_matmul {{.+}} within 0.0
// CHECK: dtf.fused_conv
func.func @narrow_on_a_gpu(%x: !half, %image: !halves, %w: tensor<3x3x4x4xbf16>, %bias: !row) -> (!half, !halves)
    attributes {dtf.device = #gpu} {
  %zero = dtf.constant dense<0.0> : tensor<bf16>
  %0 = dtf.matmul %x, %x : !half
  %1 = dtf.add %0, %bias : (!half, !row) -> !half
  %2 = dtf.maximum %1, %zero : (!half, tensor<bf16>) -> !half
  %3 = dtf.conv %image, %w padding same : (!halves, tensor<3x3x4x4xbf16>) -> !halves
  %4 = dtf.add %3, %bias : (!halves, !row) -> !halves
  return %2, %4 : !half, !halves
}

// CHECK-LABEL: @narrow_on_a_cpu
// CHECK-NOT: fused
func.func @narrow_on_a_cpu(%x: !half, %bias: !row) -> !half {
  %0 = dtf.matmul %x, %x : !half
  %1 = dtf.add %0, %bias : (!half, !row) -> !half
  return %1 : !half
}

// What would take a GPU a kernel of its own joins the elementwise work that follows.
// CHECK-LABEL: @residual_on_a_gpu
// CHECK: %[[Y:.+]] = dtf.fused_matmul {{.+}} within 0xFFF0000000000000, 0x7FF0000000000000
// CHECK: dtf.maximum %[[Y]]
// CHECK-NOT: fused
// CHECK: dtf.conv
func.func @residual_on_a_gpu(%x: !half, %image: !halves, %w: tensor<3x3x4x4xbf16>, %bias: !row) -> (!half, !halves)
    attributes {dtf.device = #gpu} {
  %zero = dtf.constant dense<0.0> : tensor<bf16>
  %0 = dtf.matmul %x, %x : !half
  %1 = dtf.add %0, %bias : (!half, !row) -> !half
  %2 = dtf.maximum %1, %zero : (!half, tensor<bf16>) -> !half
  %3 = dtf.add %2, %x : !half
  %4 = dtf.conv %image, %w padding same : (!halves, tensor<3x3x4x4xbf16>) -> !halves
  %5 = dtf.add %4, %bias : (!halves, !row) -> !halves
  %6 = dtf.add %5, %image : !halves
  return %3, %6 : !half, !halves
}
