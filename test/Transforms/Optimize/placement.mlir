// RUN: dtf-opt %s --dtf-optimize --dtf-place --split-input-file | FileCheck %s

!m = tensor<2x2xf32>

// Each op of a hand-written program is in the log once, even if it has gone. The scaled weights go
// where a rule puts the product.
// CHECK-LABEL: @logged
// CHECK-DAG: dtf.node "flipped" is "dtf.transpose" on "{{.+}}/task:0/
// CHECK-DAG: dtf.node "product" is "dtf.matmul" on "{{.+}}/task:1/
// CHECK-DAG: dtf.node "scaled" is "dtf.mul" on "{{.+}}/task:0/
// CHECK-DAG: dtf.node "scale" is "dtf.constant"
// CHECK-DAG: dtf.node "weights" is "dtf.constant"
// CHECK-NOT: dtf.node
// CHECK: dtf.mul {{.+}} on "{{.+}}/task:1/
// CHECK: dtf.matmul %arg0 transposed, {{.+}} on "{{.+}}/task:1/
module attributes {dtf.cluster = #dtf.cluster<<"worker:0">, <"worker:1">>,
                   dtf.rules = [#dtf.rule<kind "dtf.matmul" on "/job:worker/task:1">]} {
  func.func @logged(%x: !m) -> !m {
    %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m loc("weights")
    %s = dtf.constant dense<2.0> : tensor<f32> loc("scale")
    %t = dtf.transpose %x axes [1, 0] : !m loc("flipped")
    %p = dtf.matmul %t, %w : !m loc("product")
    %y = dtf.mul %p, %s : (!m, tensor<f32>) -> !m loc("scaled")
    return %y : !m
  }
}

// -----

!m = tensor<2x2xf32>

module attributes {dtf.cluster = #dtf.cluster<<"worker:0">, <"worker:1">>} {
  // Ops with other requests, or in other groups, are not combined.
  // CHECK-LABEL: @apart
  // CHECK-COUNT-3: = dtf.transpose
  func.func @apart(%x: !m) -> !m {
    %0 = dtf.transpose %x axes [1, 0] on "/task:1" : !m
    %1 = dtf.transpose %0 axes [1, 0] : !m
    %2 = dtf.transpose %1 axes [1, 0] with "group" : !m
    return %2 : !m
  }

  // The tensor still goes to the device that was asked for.
  // CHECK-LABEL: @detour
  // CHECK-NOT: = dtf.transpose
  // CHECK: dtf.identity %arg0 on "{{.+}}/task:1/
  func.func @detour(%x: !m) -> !m {
    %0 = dtf.transpose %x axes [1, 0] on "/task:1" : !m
    %1 = dtf.transpose %0 axes [1, 0] on "/task:1" : !m
    return %1 : !m
  }

  // An imported op has its node's request. A node whose ops have gone still pins its group.
  // CHECK-LABEL: @imported
  // CHECK: dtf.node "a" is "Transpose"
  // CHECK: dtf.node "b" is "Transpose"
  // CHECK: %[[T:.+]] = dtf.transpose %arg0 axes [1, 0] on "{{.+}}/task:1/
  // CHECK: dtf.matmul %[[T]], %arg0 transposed on "{{.+}}/task:0/
  // CHECK: dtf.exp %arg0 on "{{.+}}/task:0/
  func.func @imported(%x: !m) -> (!m, !m) {
    dtf.origin {
      dtf.node "a" is "Transpose" on "/task:1"
      dtf.node "b" is "Transpose" on "/task:0"
      dtf.node "c" is "MatMul" on "/task:0"
      dtf.node "d" is "Exp" colocated ["b"]
    }
    %a = dtf.transpose %x axes [1, 0] with "a" : !m
    %b = dtf.transpose %x axes [1, 0] with "b" : !m
    %c = dtf.matmul %a, %b with "c" : !m
    %d = dtf.exp %x with "d" : !m
    return %c, %d : !m, !m
  }
}
