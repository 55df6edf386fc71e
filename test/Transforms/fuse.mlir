// RUN: dtf-opt %s --dtf-fuse | FileCheck %s

// A value that is also needed later becomes a second result.
// CHECK-LABEL: @shared
// CHECK-NEXT: %[[F:.+]]:2 = dtf.fusion : (tensor<f32>, tensor<?xf32>)
// CHECK-NEXT:   dtf.neg
// CHECK-NEXT:   dtf.exp
// CHECK-NEXT:   dtf.reduce
// CHECK: dtf.div %[[F]]#1, %[[F]]#0
func.func @shared(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = dtf.neg %x : tensor<?xf32>
  %e = dtf.exp %0 : tensor<?xf32>
  %sum = dtf.reduce sum %e axes [0] : (tensor<?xf32>) -> tensor<f32>
  %y = dtf.div %e, %sum : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// A costly op is not repeated for each row.
// CHECK-LABEL: @repeated
// CHECK: dtf.tanh
// CHECK-NEXT: dtf.yield
// CHECK: dtf.fusion
func.func @repeated(%x: tensor<9x4xf32>, %row: tensor<4xf32>) -> tensor<9x4xf32> {
  %0 = dtf.tanh %row : tensor<4xf32>
  %y = dtf.add %x, %0 : (tensor<9x4xf32>, tensor<4xf32>) -> tensor<9x4xf32>
  return %y : tensor<9x4xf32>
}

// Fusing these two would make the send wait for the receive.
// CHECK-LABEL: @around_a_wait
// CHECK: dtf.neg
// CHECK-NEXT: dtf.yield
// CHECK: dtf.add
func.func @around_a_wait(%x: tensor<f32>) -> tensor<f32> {
  %question = dtf.neg %x : tensor<f32>
  %answer, %done = dtf.recv from "/cpu:1" channel 1 : tensor<f32>
  %y = dtf.add %question, %answer : tensor<f32>
  dtf.send %question to "/cpu:1" channel 0 : tensor<f32>
  return %y : tensor<f32>
}

// CHECK-LABEL: @into_update
// CHECK-NOT: dtf.fusion
// CHECK: dtf.update
// CHECK: dtf.mul
// CHECK-NEXT: dtf.sub
func.func @into_update(%g: tensor<4xf32>) {
  %v = dtf.variable "v" : tensor<4xf32>
  %step = dtf.mul %g, %g : tensor<4xf32>
  dtf.update %v : tensor<4xf32> {
  ^bb0(%old: tensor<4xf32>):
    %new = dtf.sub %old, %step : tensor<4xf32>
    dtf.yield %new : tensor<4xf32>
  }
  return
}

// CHECK-LABEL: @scalar_loop
// CHECK-NEXT: dtf.fusion
// CHECK-NEXT: dtf.while
// CHECK-NOT: dtf.fusion
func.func @scalar_loop(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
  %y = dtf.while(%x) : (tensor<f32>) -> tensor<f32> {
  ^bb0(%a: tensor<f32>):
    %p = dtf.compare lt %a, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
    dtf.condition(%p) %a : tensor<f32>
  } do {
  ^bb0(%a: tensor<f32>):
    %b = dtf.exp %a : tensor<f32>
    dtf.yield %b : tensor<f32>
  }
  return %y : tensor<f32>
}

// One cheap step from a product's result is repeated, so that it is never stored.
// CHECK-LABEL: @cheap_step
// CHECK: %[[X:.+]] = dtf.matmul
// CHECK: dtf.fusion : (tensor<8x8xf32>)
// CHECK: dtf.neg %[[X]]
// CHECK: dtf.matmul
// CHECK: dtf.fusion
// CHECK: dtf.neg %[[X]]
func.func @cheap_step(%a: tensor<8x8xf32>) -> tensor<8x8xf32> {
  %x = dtf.matmul %a, %a : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %cheap = dtf.neg %x : tensor<8x8xf32>
  %e = dtf.exp %cheap : tensor<8x8xf32>
  %z = dtf.matmul %e, %a : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %y = dtf.mul %z, %cheap : tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}
