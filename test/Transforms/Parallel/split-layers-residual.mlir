// Each task repeats the small work between two layers, and the result's residual uses one of those
// copies. No third one is left for the planner to place.
// RUN: echo '{"worker": ["a:1", "b:1"]}' > %t.json
// RUN: dtf-opt %s --dtf-split-layers="tasks=2 cluster=%t.json" | FileCheck %s
// CHECK-DAG: %[[OWN:.+]] = dtf.exp {{.*}}task:0
// CHECK-DAG: dtf.exp {{.*}}task:1
// CHECK-NOT: dtf.exp
// CHECK: %[[Y:.+]] = dtf.sub %[[OWN]],
// CHECK: return %[[Y]]

!x = tensor<1x1024xf32>
!hidden = tensor<1x4096xf32>
!up = tensor<1024x4096xf32>
!down = tensor<4096x1024xf32>

func.func @main(%x: !x) -> !x {
  %up = dtf.constant #dtf.parameter<"absent", offset = 0, size = 16777216, hash = "0123456789abcdef0123456789abcde0"> : !up
  %down = dtf.constant #dtf.parameter<"absent", offset = 16777216, size = 16777216, hash = "0123456789abcdef0123456789abcde1"> : !down
  %shared = dtf.exp %x : !x
  %wide = dtf.matmul %shared, %up : (!x, !up) -> !hidden
  %bent = dtf.tanh %wide : !hidden
  %narrow = dtf.matmul %bent, %down : (!hidden, !down) -> !x
  %y = dtf.sub %shared, %narrow : !x
  return %y : !x
}
