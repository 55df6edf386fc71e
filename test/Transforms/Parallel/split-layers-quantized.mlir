// A layer goes on past a tensor's range, of which the tasks exchange only their own. A mean of floats
// would round otherwise in pieces, so there the columns are joined.
// RUN: echo '{"worker": ["a:1", "b:1"]}' > %t.json
// RUN: dtf-opt %s --dtf-split-layers="tasks=2 cluster=%t.json" | FileCheck %s

!x = tensor<1x1024xf32>
!hidden = tensor<1x4096xf32>
!up = tensor<1024x4096xf32>
!down = tensor<4096x1024xf32>

// CHECK-LABEL: func @range
// CHECK-NOT: dtf.concat
// CHECK-DAG: %[[MOST0:.+]] = dtf.reduce max {{.*}}task:0{{.*}}(tensor<1x2048xf32>)
// CHECK-DAG: %[[MOST1:.+]] = dtf.reduce max {{.*}}task:1{{.*}}(tensor<1x2048xf32>)
// CHECK-DAG: dtf.maximum %[[MOST0]], %[[MOST1]] {{.*}}task:0
// CHECK-DAG: dtf.maximum %[[MOST0]], %[[MOST1]] {{.*}}task:1
// CHECK-NOT: dtf.concat
// CHECK-COUNT-2: dtf.matmul {{.*}}tensor<2048x1024xf32>
func.func @range(%x: !x) -> !x {
  %up = dtf.constant #dtf.parameter<"absent", offset = 0, size = 16777216, hash = "0123456789abcdef0123456789abcde0"> : !up
  %down = dtf.constant #dtf.parameter<"absent", offset = 16777216, size = 16777216, hash = "0123456789abcdef0123456789abcde1"> : !down
  %wide = dtf.matmul %x, %up : (!x, !up) -> !hidden
  %most = dtf.reduce max %wide axes [0, 1] : (!hidden) -> tensor<f32>
  %scaled = dtf.div %wide, %most : (!hidden, tensor<f32>) -> !hidden
  %y = dtf.matmul %scaled, %down : (!hidden, !down) -> !x
  return %y : !x
}

// CHECK-LABEL: func @mean
// CHECK: dtf.concat
// CHECK: dtf.reduce mean {{.*}}(tensor<1x4096xf32>)
func.func @mean(%x: !x) -> !x {
  %up = dtf.constant #dtf.parameter<"absent", offset = 0, size = 16777216, hash = "0123456789abcdef0123456789abcde0"> : !up
  %down = dtf.constant #dtf.parameter<"absent", offset = 16777216, size = 16777216, hash = "0123456789abcdef0123456789abcde1"> : !down
  %wide = dtf.matmul %x, %up : (!x, !up) -> !hidden
  %mean = dtf.reduce mean %wide axes [0, 1] : (!hidden) -> tensor<f32>
  %scaled = dtf.div %wide, %mean : (!hidden, tensor<f32>) -> !hidden
  %y = dtf.matmul %scaled, %down : (!hidden, !down) -> !x
  return %y : !x
}
