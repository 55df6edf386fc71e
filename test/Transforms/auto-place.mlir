// RUN: echo '{"worker": [{}, {}]}' > %t.json
// RUN: echo '{"worker": [{"links": {"*": {"bandwidth": 1e5}}}, {}]}' > %t.slow.json
// RUN: dtf-opt %s --split-input-file --dtf-auto-place="cluster=%t.json" | FileCheck %s --check-prefixes=CHECK,LATENCY
// RUN: dtf-opt %s --split-input-file --dtf-auto-place="cluster=%t.json objective=throughput open-size=1024" \
// RUN:   | FileCheck %s --check-prefixes=CHECK,THROUGHPUT
// RUN: dtf-opt %s --split-input-file --dtf-auto-place="cluster=%t.slow.json objective=throughput" | FileCheck %s --check-prefix=SLOW
// RUN: not dtf-opt %s --split-input-file --dtf-auto-place="objective=speed" 2>&1 | FileCheck %s --check-prefix=OBJECTIVE
// RUN: not dtf-opt %s --split-input-file --dtf-auto-place="open-size=0" 2>&1 | FileCheck %s --check-prefix=SIZE
// OBJECTIVE: expected latency or throughput, but got 'speed'
// SIZE: open-size: expected a size from 1 on, but got '0'

// Independent work goes to both tasks, unless the link is too slow for that.
// CHECK-LABEL: func.func @branches
// CHECK: because "the planner chose it, for {{latency|throughput}}"
// CHECK-DAG: dtf.matmul {{.+}}/task:0/
// CHECK-DAG: dtf.matmul {{.+}}/task:1/
// SLOW-LABEL: func.func @branches
// SLOW-NOT: task:1/
// SLOW: return
!m = tensor<1024x1024xf32>
func.func @branches(%x: !m, %y: !m) -> !m {
  %a = dtf.matmul %x, %x : !m
  %b = dtf.matmul %y, %y : !m
  %sum = dtf.add %a, %b : !m
  return %sum : !m
}

// -----

// A chain is cut only for throughput. Each weight goes with its product, in every entry.
// CHECK-LABEL: func.func @init
// LATENCY-NOT: task:1/
// THROUGHPUT: dtf.variable "second" on "[[SECOND:[^"]+]]"
// CHECK-LABEL: func.func @main
// LATENCY-NOT: task:1/
// THROUGHPUT: dtf.variable "first" on "[[FIRST:[^"]+]]"
// THROUGHPUT-NOT: [[FIRST]]
// THROUGHPUT: dtf.variable "second" on "{{[^"]+}}/task:1/
// THROUGHPUT: dtf.matmul {{.+}} on "[[FIRST]]"
// THROUGHPUT: dtf.matmul {{.+}}/task:1/
// CHECK: return
!w = tensor<2048x2048xf32>
!x = tensor<?x2048xf32>
func.func @init() {
  %second = dtf.variable "second" : !w
  %zeros = dtf.constant dense<0.0> : !w
  dtf.assign %second, %zeros : !w
  return
}
func.func @main(%x: !x) -> tensor<f32> {
  %first = dtf.variable "first" : !w
  %second = dtf.variable "second" : !w
  %v:2 = dtf.read %first : !w
  %w:2 = dtf.read %second : !w
  %h = dtf.matmul %x, %v#0 : (!x, !w) -> !x
  %y = dtf.matmul %h, %w#0 : (!x, !w) -> !x
  %total = dtf.reduce sum %y axes [0, 1] : (!x) -> tensor<f32>
  return %total : tensor<f32>
}

// -----

// Pins and groups win over speed, and an op that tells its task stays with the caller.
// CHECK-LABEL: func.func @constraints
// CHECK-COUNT-2: dtf.matmul {{.+}}/task:1/
// CHECK: dtf.constant dense<0> : tensor<i64>
!m = tensor<1024x1024xf32>
func.func @constraints(%x: !m, %y: !m) -> (!m, !m, tensor<i64>) {
  %a = dtf.matmul %x, %x on "/task:1" with "pair" : !m
  %b = dtf.matmul %y, %y with "pair" : !m
  %index = dtf.task_index
  return %a, %b, %index : !m, !m, tensor<i64>
}

// -----

// What a refresh sees depends on its being beside its variable, so it stays there.
// CHECK-LABEL: func.func @refresh
// CHECK-COUNT-3: = dtf.read
!m = tensor<1024x1024xf32>
func.func @refresh() -> (!m, !m) {
  %v = dtf.variable "v" : !m
  %old:2 = dtf.read %v : !m
  %x:2 = dtf.refresh %old#0 from %v with "a" : !m
  %y:2 = dtf.refresh %old#0 from %v with "b" : !m
  %a = dtf.matmul %x#0, %x#0 with "a" : !m
  %b = dtf.matmul %y#0, %y#0 with "b" : !m
  return %a, %b : !m, !m
}
