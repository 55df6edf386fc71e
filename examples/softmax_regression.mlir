// Two synchronous workers learn which of three scores is the largest, each from fresh random rows.
// The weights and Adam's slots live on the ps. Each worker computes on the GPU that the cluster file
// gives it, or on its CPU if it has none:
//
//   dtf-run examples/softmax_regression.mlir --cluster=examples/gpu_cluster.json \
//     --replica-setter=round-robin --sync-replicas --steps=500

// RUN: %cluster %t.json ps=1 worker=2
// RUN: dtf-run %s --cluster=%t.json --replica-setter=round-robin --sync-replicas --steps=500 | FileCheck %s
// CHECK: accuracy = {{0\.9|1$}}

!batch = tensor<256x3xf32>
!weights = tensor<3x3xf32>
!labels = tensor<256xi64>

func.func @init() {
  %weights = dtf.variable "weights" : !weights
  %start, %drawn = dtf.random_normal seed 1 : !weights
  dtf.assign %weights, %start : !weights
  return
}

func.func @main() -> tensor<f32> {
  %x, %drawn = dtf.random_normal : !batch
  %largest = dtf.reduce max %x axes [1] : (!batch) -> tensor<256xf32>
  %column = dtf.expand_dims %largest axes [1] : (tensor<256xf32>) -> tensor<256x1xf32>
  %is_label = dtf.compare eq %x, %column : (!batch, tensor<256x1xf32>) -> tensor<256x3xi1>
  %truth = dtf.cast %is_label : (tensor<256x3xi1>) -> !batch

  %weights = dtf.variable "weights" : !weights
  %w, %read = dtf.read %weights : !weights
  %logits = dtf.matmul %x, %w : (!batch, !weights) -> !batch
  %losses = dtf.cross_entropy %logits, %truth : (!batch, !batch) -> tensor<256xf32>
  %loss = dtf.reduce mean %losses axes [0] : (tensor<256xf32>) -> tensor<f32>
  %rate = dtf.constant dense<0.1> : tensor<f32>
  dtf.minimize %loss by adam(%rate) : tensor<f32>, tensor<f32>

  %guesses = dtf.argmax %logits axis 1 : (!batch) -> !labels
  %answers = dtf.argmax %x axis 1 : (!batch) -> !labels
  %is_right = dtf.compare eq %guesses, %answers : (!labels, !labels) -> tensor<256xi1>
  %scores = dtf.cast %is_right : (tensor<256xi1>) -> tensor<256xf32>
  %accuracy = dtf.reduce mean %scores axes [0] : (tensor<256xf32>) -> tensor<f32>
  return %accuracy : tensor<f32>
}
