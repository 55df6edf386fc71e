// RUN: dtf-opt %s --dtf-order-effects | FileCheck %s

// Reads wait for the last write and not for each other. Another variable waits for nothing.
// CHECK-LABEL: @straight
// CHECK: %[[SET:.+]] = dtf.assign %{{[a-z0-9]+}}, %{{[a-z0-9]+}} :
// CHECK: %{{.+}}, %[[A:.+]] = dtf.read %{{.+}} after(%[[SET]])
// CHECK: %{{.+}}, %[[B:.+]] = dtf.read %{{.+}} after(%[[SET]])
// CHECK: dtf.assign_add %{{.+}} after(%[[A]], %[[B]])
// CHECK: dtf.assign %{{[a-z0-9]+}}, %{{[a-z0-9]+}} :
func.func @straight(%x: tensor<f32>) {
  %v = dtf.variable "v" : tensor<f32>
  %same = dtf.variable "v" : tensor<f32>
  %other = dtf.variable "other" : tensor<f32>
  dtf.assign %v, %x : tensor<f32>
  %a:2 = dtf.read %v : tensor<f32>
  %b:2 = dtf.read %same : tensor<f32>
  dtf.assign_add %v, %x : tensor<f32>
  dtf.assign %other, %x : tensor<f32>
  return
}

// A loop carries a token for what it touches.
// CHECK-LABEL: @loop
// CHECK: %[[FIRST:.+]] = dtf.print "first"
// CHECK: %[[LOOP:.+]] = dtf.while(%[[FIRST]])
// CHECK: } do {
// CHECK-NEXT: ^bb0(%[[TURN:.+]]: !dtf.token):
// CHECK: %[[EACH:.+]] = dtf.print "each" after(%[[TURN]])
// CHECK: dtf.yield %[[EACH]]
// CHECK: dtf.print "last" after(%[[LOOP]])
func.func @loop(%p: tensor<i1>) {
  dtf.print "first"
  dtf.while() : () -> () {
    dtf.condition(%p)
  } do {
    dtf.print "each"
    dtf.yield
  }
  dtf.print "last"
  return
}

// An imported graph has only its own edges.
// CHECK-LABEL: @imported
// CHECK-NOT: after
func.func @imported() {
  dtf.origin {
    dtf.node "one" is "Print"
  }
  dtf.print "one"
  dtf.print "two"
  return
}
