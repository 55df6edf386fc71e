// Two workers meet at a queue on the ps. The first waits until both have put a number in:
//
//   dtf-run examples/queue_meeting.mlir --cluster=examples/cluster.json --each-worker

// RUN: %cluster %t.json ps=1 worker=2
// RUN: dtf-run %s --cluster=%t.json --each-worker 2>&1 | FileCheck %s
// CHECK: the workers' sum is 30

!queue = !dtf.queue<tensor<i64>>
!n = tensor<i64>

func.func @main() {
  %queue = dtf.queue "meeting" capacity 2 on "/job:ps" : !queue
  %zero = dtf.constant dense<0> : !n
  %two = dtf.constant dense<2> : !n
  %ten = dtf.constant dense<10> : !n

  %index = dtf.task_index
  %offset = dtf.mul %index, %ten : !n
  %number = dtf.add %offset, %ten : !n
  dtf.enqueue %queue(%number : !n) : !queue

  %is_chief = dtf.compare eq %index, %zero : (!n, !n) -> tensor<i1>
  dtf.if %is_chief : () {
    %both, %taken = dtf.dequeue %queue count %two : !queue -> tensor<2xi64>
    %sum = dtf.reduce sum %both axes [0] : (tensor<2xi64>) -> !n
    dtf.print "the workers' sum is"(%sum : !n)
  } else {
  }
  return
}
