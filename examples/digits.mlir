// Two synchronous workers learn to read handwritten digits, and the checkpoint is then tried on rows
// that they never saw:
//
//   dtf-run examples/digits.mlir --cluster=examples/cluster.json --replica-setter=round-robin \
//     --sync-replicas --feed=examples/digits/train.npz --batch-size=32 --stop-at-step=2000 --logdir=digits &&
//     dtf-run examples/digits.mlir --entry=test --restore=digits --feed=examples/digits/test.npz
//
// The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak (UCI Machine
// Learning Repository, CC BY 4.0): the 1,797 images that scikit-learn ships. Every fifth is held back.

// RUN: %cluster %t.json ps=1 worker=2
// RUN: rm -rf %t.log
// RUN: dtf-run %s --cluster=%t.json --replica-setter=round-robin --sync-replicas \
// RUN:   --feed=%S/digits/train.npz --batch-size=32 --stop-at-step=2000 --logdir=%t.log
// RUN: dtf-run %s --entry=test --restore=%t.log --feed=%S/digits/test.npz | FileCheck %s
// CHECK: accuracy = {{0\.9(5[1-9]|[6-9])}}

!pixels = tensor<?x64xf32>
!labels = tensor<?xi64>
!hidden = tensor<?x128xf32>
!logits = tensor<?x10xf32>
!w1 = tensor<64x128xf32>
!w2 = tensor<128x10xf32>
!b1 = tensor<128xf32>
!b2 = tensor<10xf32>
!f = tensor<f32>

func.func @init() {
  %w1 = dtf.variable "w1" : !w1
  %b1 = dtf.variable "b1" : !b1
  %w2 = dtf.variable "w2" : !w2
  %b2 = dtf.variable "b2" : !b2
  %step = dtf.variable "global_step" : tensor<i64>
  %scale = dtf.constant dense<0.1> : !f
  %noise1, %drawn1 = dtf.random_normal seed 1 : !w1
  %noise2, %drawn2 = dtf.random_normal seed 2 : !w2
  %start1 = dtf.mul %noise1, %scale : (!w1, !f) -> !w1
  %start2 = dtf.mul %noise2, %scale : (!w2, !f) -> !w2
  %zeros1 = dtf.constant dense<0.0> : !b1
  %zeros2 = dtf.constant dense<0.0> : !b2
  %zero = dtf.constant dense<0> : tensor<i64>
  dtf.assign %w1, %start1 : !w1
  dtf.assign %b1, %zeros1 : !b1
  dtf.assign %w2, %start2 : !w2
  dtf.assign %b2, %zeros2 : !b2
  dtf.assign %step, %zero : tensor<i64>
  return
}

func.func private @classify(%pixels: !pixels) -> !logits {
  %w1 = dtf.variable "w1" : !w1
  %b1 = dtf.variable "b1" : !b1
  %w2 = dtf.variable "w2" : !w2
  %b2 = dtf.variable "b2" : !b2
  %weights1, %r0 = dtf.read %w1 : !w1
  %bias1, %r1 = dtf.read %b1 : !b1
  %weights2, %r2 = dtf.read %w2 : !w2
  %bias2, %r3 = dtf.read %b2 : !b2
  %darkest = dtf.constant dense<16.0> : !f
  %zero = dtf.constant dense<0.0> : !f
  %x = dtf.div %pixels, %darkest : (!pixels, !f) -> !pixels
  %product1 = dtf.matmul %x, %weights1 : (!pixels, !w1) -> !hidden
  %sum1 = dtf.add %product1, %bias1 : (!hidden, !b1) -> !hidden
  %hidden = dtf.maximum %sum1, %zero : (!hidden, !f) -> !hidden
  %product2 = dtf.matmul %hidden, %weights2 : (!hidden, !w2) -> !logits
  %logits = dtf.add %product2, %bias2 : (!logits, !b2) -> !logits
  return %logits : !logits
}

func.func @main(%pixels: !pixels, %labels: !labels) -> !f {
  %logits = call @classify(%pixels) : (!pixels) -> !logits
  %digits = dtf.constant dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]> : tensor<10xi64>
  %column = dtf.expand_dims %labels axes [1] : (!labels) -> tensor<?x1xi64>
  %is_label = dtf.compare eq %column, %digits : (tensor<?x1xi64>, tensor<10xi64>) -> tensor<?x10xi1>
  %truth = dtf.cast %is_label : (tensor<?x10xi1>) -> !logits
  %losses = dtf.cross_entropy %logits, %truth : (!logits, !logits) -> tensor<?xf32>
  %loss = dtf.reduce mean %losses axes [0] : (tensor<?xf32>) -> !f
  dtf.summary scalar "loss", %loss : !f
  %step = dtf.variable "global_step" : tensor<i64>
  %rate = dtf.constant dense<0.003> : !f
  dtf.minimize %loss by adam(%rate) counting %step : !f, !f
  return %loss : !f
}

func.func @test(%pixels: !pixels, %labels: !labels) -> !f {
  %logits = call @classify(%pixels) : (!pixels) -> !logits
  %guesses = dtf.argmax %logits axis 1 : (!logits) -> !labels
  %is_right = dtf.compare eq %guesses, %labels : (!labels, !labels) -> tensor<?xi1>
  %scores = dtf.cast %is_right : (tensor<?xi1>) -> tensor<?xf32>
  %accuracy = dtf.reduce mean %scores axes [0] : (tensor<?xf32>) -> !f
  return %accuracy : !f
}
