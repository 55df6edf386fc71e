// RUN: dtf-opt %s --dtf-place --dtf-insert-send-recv | FileCheck %s --implicit-check-not=dtf.send
// RUN: not dtf-opt %s --dtf-insert-send-recv 2>&1 | FileCheck %s --check-prefix=UNPLACED

// UNPLACED: error: dtf-insert-send-recv needs dtf-place first: 'edges' is not placed

module attributes {dtf.cluster = #dtf.cluster<<"a:0">, <"b:0">, <"c:0">>} {
  // Two uses on one device share a transfer, a constant needs none, and an order needs no data.
  // CHECK-LABEL: @edges
  // CHECK: dtf.send %{{.+}} to "/job:b/{{.+}}" channel 0
  // CHECK: %[[X:.+]], %{{.+}} = dtf.recv from "/job:a/{{.+}}" channel 0 on "/job:b/
  // CHECK: dtf.constant on "/job:b/
  // CHECK: dtf.add %[[X]],
  // CHECK: %[[DONE:.+]] = dtf.print "b"(%[[X]],
  // CHECK: dtf.send to "/job:c/{{.+}}" channel 1 after(%[[DONE]])
  // CHECK: %[[HEARD:.+]] = dtf.recv from "/job:b/{{.+}}" channel 1
  // CHECK: dtf.print "c" after(%[[HEARD]])
  func.func @edges(%x: tensor<f32>) {
    %one = dtf.constant on "/job:c" dense<1.0> : tensor<f32>
    %y = dtf.add %x, %one on "/job:b" : tensor<f32>
    %done = dtf.print "b"(%x, %y : tensor<f32>, tensor<f32>) on "/job:b"
    dtf.print "c" after(%done) on "/job:c"
    return
  }

  // Each task in a loop gets a copy of it and the predicate. The caller is not in it. What no turn
  // changes travels before the loop.
  // CHECK-LABEL: @loop
  // CHECK: dtf.send %arg0 to "/job:c/
  // CHECK: dtf.send %arg1 to "/job:b/
  // CHECK: dtf.while() on "/job:b/
  // CHECK:   dtf.recv from "/job:c/
  // CHECK:   %[[P:.+]] = dtf.compare
  // CHECK:   dtf.send %[[P]] to "/job:c/
  // CHECK: dtf.while(%{{.+}}) on "/job:c/
  // CHECK:   dtf.send %{{.+}} to "/job:b/
  // CHECK:   %[[Q:.+]], %{{.+}} = dtf.recv from "/job:b/
  // CHECK:   dtf.condition(%[[Q]])
  // CHECK:   dtf.exp
  // CHECK-NOT: dtf.while
  // CHECK: dtf.send %{{.+}} to "/job:a/
  func.func @loop(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
    %y = dtf.while(%x) : (tensor<f32>) -> tensor<f32> {
    ^bb0(%a: tensor<f32>):
      %p = dtf.compare lt %a, %limit on "/job:b" : (tensor<f32>, tensor<f32>) -> tensor<i1>
      dtf.condition(%p) %a : tensor<f32>
    } do {
    ^bb0(%a: tensor<f32>):
      %b = dtf.exp %a on "/job:c" : tensor<f32>
      dtf.yield %b : tensor<f32>
    }
    return %y : tensor<f32>
  }
}
