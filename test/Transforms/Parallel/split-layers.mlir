// Over a fast link, the first product is divided by columns and the second by rows. One sum joins them.
// RUN: echo '{"worker": [{"host": "a:1", "links": {"*": {"latency": 1e-5}}}, "b:1"]}' > %t.json
// RUN: dtf-opt %s --dtf-split-layers=cluster=%t.json 2>%t.remarks | FileCheck %s
// RUN: FileCheck %s --check-prefix=FAST < %t.remarks
// FAST: 1 layer is split over 2 tasks, so a step should take {{.*}} and not
// CHECK-LABEL: func @main
// CHECK-DAG: %[[UP0:.+]] = dtf.matmul {{.*}}task:0{{.*}} -> tensor<1x2048xf32>
// CHECK-DAG: %[[UP1:.+]] = dtf.matmul {{.*}}task:1{{.*}} -> tensor<1x2048xf32>
// CHECK-DAG: %[[TANH0:.+]] = dtf.tanh %[[UP0]]
// CHECK-DAG: %[[TANH1:.+]] = dtf.tanh %[[UP1]]
// CHECK-DAG: %[[DOWN0:.+]] = dtf.matmul %[[TANH0]], {{.*}}task:0
// CHECK-DAG: %[[DOWN1:.+]] = dtf.matmul %[[TANH1]], {{.*}}task:1
// CHECK: dtf.add %[[DOWN0]], %[[DOWN1]]

// A task that is three times as fast gets three quarters.
// RUN: echo '{"worker": [{"host": "a:1", "speeds": {"cpu": {"flops": 3e11, "memory_bandwidth": 6e10}}}, "b:1"]}' > %t.json
// RUN: dtf-opt %s --dtf-split-layers="tasks=2 cluster=%t.json" | FileCheck %s --check-prefix=SPEED
// SPEED-DAG: dtf.tanh {{.*}}task:0{{.*}} tensor<1x3072xf32>
// SPEED-DAG: dtf.tanh {{.*}}task:1{{.*}} tensor<1x1024xf32>

// A task with little room gets what fits, and the others take the rest.
// RUN: echo '{"worker": ["a:1", {"host": "b:1", "memory": "6M"}, "c:1"]}' > %t.json
// RUN: dtf-opt %s --dtf-split-layers="tasks=3 cluster=%t.json" | FileCheck %s --check-prefix=ROOM
// ROOM-DAG: dtf.tanh {{.*}}task:0{{.*}} tensor<1x17{{[0-9][0-9]}}xf32>
// ROOM-DAG: dtf.tanh {{.*}}task:1{{.*}} tensor<1x5{{[0-9][0-9]}}xf32>
// ROOM-DAG: dtf.tanh {{.*}}task:2{{.*}} tensor<1x17{{[0-9][0-9]}}xf32>

// RUN: echo '{"worker": [{"host": "a:1", "links": {"*": {"latency": 0.01}}}, "b:1"]}' > %t.json
// RUN: dtf-opt %s --dtf-split-layers=cluster=%t.json 2>&1 | FileCheck %s --check-prefix=SLOW --implicit-check-not=task:1
// SLOW: no layer is split, and a step should take {{.*}}: over 2 tasks, sharing all layers would save {{.*}} of work, and their sums would take 10.0 ms on the links

// RUN: not dtf-opt %s --dtf-split-layers="tasks=3 cluster=%t.json" 2>&1 | FileCheck %s --check-prefix=FEW
// FEW: cannot split the layers over 3 tasks, since the cluster has 2

// RUN: echo 'func.func @main() { return }' | dtf-opt --dtf-split-layers="tasks=2 cluster=%t.json" 2>&1 \
// RUN:   | FileCheck %s --check-prefix=BARE
// BARE: no layer is split, since no product has constant weights

!x = tensor<1x1024xf32>
!hidden = tensor<1x4096xf32>
!up = tensor<1024x4096xf32>
!down = tensor<4096x1024xf32>

func.func @main(%x: !x) -> !x {
  %up = dtf.constant #dtf.parameter<"absent", offset = 0, size = 16777216, hash = "0123456789abcdef0123456789abcde0"> : !up
  %down = dtf.constant #dtf.parameter<"absent", offset = 16777216, size = 16777216, hash = "0123456789abcdef0123456789abcde1"> : !down
  %wide = dtf.matmul %x, %up : (!x, !up) -> !hidden
  %bent = dtf.tanh %wide : !hidden
  %y = dtf.matmul %bent, %down : (!hidden, !down) -> !x
  return %y : !x
}
