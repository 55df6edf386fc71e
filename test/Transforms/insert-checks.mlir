// RUN: dtf-opt %s --dtf-insert-checks | FileCheck %s --implicit-check-not=dtf.assert

!n = tensor<i32>

// The division waits for its check.
// CHECK-LABEL: @fed_divisor
// CHECK: %[[CHECKED:.+]] = dtf.assert %{{.+}}, "integer division by zero"
// CHECK: %[[Y:.+]] = dtf.identity %{{.+}} after(%[[CHECKED]])
// CHECK: dtf.div %{{.+}}, %[[Y]]
func.func @fed_divisor(%x: !n, %y: !n) -> !n {
  %z = dtf.div %x, %y : !n
  return %z : !n
}

// Floats need none, and nor does what cannot be 0.
// CHECK-LABEL: @safe_divisors
func.func @safe_divisors(%x: !n, %r: tensor<f32>) -> (!n, tensor<f32>) {
  %two = dtf.constant dense<2> : !n
  %half = dtf.div %x, %two : !n
  %positive = dtf.maximum %x, %two : !n
  %rest = dtf.rem %half, %positive : !n
  %ratio = dtf.div %r, %r : tensor<f32>
  return %rest, %ratio : !n, tensor<f32>
}

// A loop of scalars carries its fault out, so that it can still become native code.
// CHECK-LABEL: @scalar_loop
// CHECK: dtf.while({{.+}}) : (tensor<i32>, tensor<i64>)
// CHECK: dtf.yield
// CHECK: dtf.assert
func.func @scalar_loop(%x: !n, %y: !n) -> !n {
  %z = dtf.while(%x) : (!n) -> !n {
  ^bb0(%a: !n):
    %goes_on = dtf.compare gt %a, %y : (!n, !n) -> tensor<i1>
    dtf.condition(%goes_on) %a : !n
  } do {
  ^bb0(%a: !n):
    %b = dtf.div %a, %y : !n
    dtf.yield %b : !n
  }
  return %z : !n
}
