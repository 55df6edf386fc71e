// Three columns do not divide between two tasks, so each gets the odd one in every other layer.
// RUN: echo '{"worker": ["a:1", "b:1"]}' > %t.json
// RUN: dtf-opt %s --dtf-split-layers="tasks=2 cluster=%t.json" | FileCheck %s
// CHECK-DAG: dtf.tanh {{.*}}task:0{{.*}} tensor<1x2xf32>
// CHECK-DAG: dtf.tanh {{.*}}task:1{{.*}} tensor<1x1xf32>
// CHECK-DAG: dtf.sigmoid {{.*}}task:0{{.*}} tensor<1x1xf32>
// CHECK-DAG: dtf.sigmoid {{.*}}task:1{{.*}} tensor<1x2xf32>

// A layer that has the weights of an earlier one also has its turn.
// CHECK-DAG: dtf.exp {{.*}}task:0{{.*}} tensor<1x1xf32>
// CHECK-DAG: dtf.exp {{.*}}task:1{{.*}} tensor<1x2xf32>

!x = tensor<1x2xf32>
!hidden = tensor<1x3xf32>
!up = tensor<2x3xf32>
!down = tensor<3x2xf32>

func.func @main(%x: !x) -> !x {
  %up0 = dtf.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : !up
  %down0 = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : !down
  %wide0 = dtf.matmul %x, %up0 : (!x, !up) -> !hidden
  %bent0 = dtf.tanh %wide0 : !hidden
  %y = dtf.matmul %bent0, %down0 : (!hidden, !down) -> !x
  %up1 = dtf.constant dense<[[6.0, 5.0, 4.0], [3.0, 2.0, 1.0]]> : !up
  %down1 = dtf.constant dense<[[6.0, 5.0], [4.0, 3.0], [2.0, 1.0]]> : !down
  %wide1 = dtf.matmul %y, %up1 : (!x, !up) -> !hidden
  %bent1 = dtf.sigmoid %wide1 : !hidden
  %z = dtf.matmul %bent1, %down1 : (!hidden, !down) -> !x
  %wide2 = dtf.matmul %z, %up1 : (!x, !up) -> !hidden
  %bent2 = dtf.exp %wide2 : !hidden
  %last = dtf.matmul %bent2, %down1 : (!hidden, !down) -> !x
  return %last : !x
}
