// RUN: dtf-opt %s --pass-pipeline='builtin.module(func.func(sccp))' | FileCheck %s

!n = tensor<i32>

// MLIR's own analyses see which region a known predicate takes.
// CHECK-LABEL: @branch
// CHECK: %[[TWO:.+]] = dtf.constant dense<2>
// CHECK: return %[[TWO]]
func.func @branch(%x: !n) -> !n {
  %no = dtf.constant dense<false> : tensor<i1>
  %y = dtf.if %no : (!n) {
    dtf.yield %x : !n
  } else {
    %two = dtf.constant dense<2> : !n
    dtf.yield %two : !n
  }
  return %y : !n
}

// They follow each value round a loop: the one that stays is a constant, and the other is not.
// CHECK-LABEL: @loop
// CHECK: %[[ONE:.+]] = dtf.constant dense<1>
// CHECK: %[[LOOP:.+]]:2 = dtf.while
// CHECK: return %[[LOOP]]#0, %[[ONE]]
func.func @loop(%limit: !n) -> (!n, !n) {
  %one = dtf.constant dense<1> : !n
  %count, %step = dtf.while(%one, %one) : (!n, !n) -> (!n, !n) {
  ^bb0(%i: !n, %by: !n):
    %goes_on = dtf.compare lt %i, %limit : (!n, !n) -> tensor<i1>
    dtf.condition(%goes_on) %i, %by : !n, !n
  } do {
  ^bb0(%i: !n, %by: !n):
    %next = dtf.add %i, %by : !n
    dtf.yield %next, %by : !n, !n
  }
  return %count, %step : !n, !n
}
