// RUN: dtf-opt %s --dtf-plan-memory | FileCheck %s

!m = tensor<8x8xf32>

// The third product may reuse the first one's memory. The one beside the chain may run at any time,
// and the result leaves the step.
// CHECK: dtf.matmul {{.+}}array<i64: 0>
// CHECK: dtf.matmul {{.+}}array<i64: 256>
// CHECK: dtf.matmul {{.+}}array<i64: 0>
// CHECK: dtf.matmul {{.+}}array<i64: 512>
// CHECK-NOT: dtf.arena_offsets
func.func @chain(%x: !m) -> !m {
  %0 = dtf.matmul %x, %x : !m
  %1 = dtf.matmul %0, %x : !m
  %2 = dtf.matmul %1, %x : !m
  %beside = dtf.matmul %x, %x : !m
  %y = dtf.matmul %2, %beside : !m
  return %y : !m
}

// A view could outlive the step too.
func.func @viewed(%x: !m) -> tensor<64xf32> {
  %0 = dtf.matmul %x, %x : !m
  %y = dtf.reshape %0 : (!m) -> tensor<64xf32>
  return %y : tensor<64xf32>
}
