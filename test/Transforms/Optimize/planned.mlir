// The planner counts no time for work on constants. If it did, a second task would get half of it.
// RUN: dtf-opt %s --dtf-auto-place | FileCheck %s --implicit-check-not=task:1

!w = tensor<2048x2048xf32>
!v = tensor<2048xf32>

module attributes {dtf.cluster = #dtf.cluster<<"worker:0">, <"worker:1">>} {
  // CHECK-LABEL: @planned
  func.func @planned(%x: !v) -> !v {
    %a = dtf.constant #dtf.parameter<"absent", offset = 0, size = 16777216, hash = "0123456789abcdef0123456789abcdef"> : !w
    %b = dtf.constant #dtf.parameter<"absent", offset = 16777216, size = 16777216, hash = "0123456789abcdef0123456789abcdef"> : !w
    %aa = dtf.matmul %a, %a : !w
    %bb = dtf.matmul %b, %b : !w
    %first = dtf.reduce sum %aa axes [0] : (!w) -> !v
    %second = dtf.reduce sum %bb axes [0] : (!w) -> !v
    %sum = dtf.add %x, %first : !v
    %y = dtf.add %sum, %second : !v
    return %y : !v
  }
}
