// The ops of input pipelines print as they are written, and parse back.
// RUN: dtf-opt %s | dtf-opt | FileCheck %s
// RUN: dtf-opt %s --mlir-print-op-generic | dtf-opt | FileCheck %s

!i = tensor<i64>
!text = tensor<!dtf.string>
!numbers = !dtf.dataset<!i>
!batches = !dtf.dataset<tensor<?xi64>>

func.func @sources(%files: tensor<?x!dtf.string>, %n: !i, %is: !i) {
  // CHECK: dtf.data.range to 5{{$}}
  %a = dtf.data.range from 0 to 5
  // CHECK: dtf.data.range from %arg1 to 0 step -2 on "/job:worker"
  %b = dtf.data.range from %n to 0 step -2 on "/job:worker"
  // CHECK: dtf.data.slices whole %arg1, %arg2 : (tensor<i64>, tensor<i64>) -> !dtf.dataset<tensor<i64>, tensor<i64>>
  %c = dtf.data.slices whole %n, %is : (!i, !i) -> !dtf.dataset<!i, !i>
  // CHECK: dtf.data.tfrecords %arg0 compression "GZIP" : tensor<?x!dtf.string>
  %d = dtf.data.tfrecords %files compression "GZIP" : tensor<?x!dtf.string>
  // CHECK: dtf.data.fixed_records %arg0 bytes 8 footer %arg1 : tensor<?x!dtf.string>
  %e = dtf.data.fixed_records %files bytes 8 footer %n : tensor<?x!dtf.string>
  // CHECK: dtf.data.csv %arg0 defaults(%arg1 : tensor<i64>) header unquoted %arg2 delimiter ";" columns [3] : (
  %f = dtf.data.csv %files defaults(%n : !i) header unquoted %is delimiter ";" columns [3]
      : (tensor<?x!dtf.string>) -> !numbers
  return
}

func.func @stages(%d: !numbers, %n: !i) {
  // CHECK: dtf.data.shuffle %arg0 buffer 9 seed2 %arg1 fixed : !dtf.dataset<tensor<i64>>
  %a = dtf.data.shuffle %d buffer 9 seed2 %n fixed : !numbers
  // CHECK: dtf.data.shard %arg0 index %arg1 of 4 :
  %b = dtf.data.shard %d index %n of 4 : !numbers
  // CHECK: dtf.data.batch %arg0 size 4 drop_remainder padding(%arg1 : tensor<i64>) : (
  %c = dtf.data.batch %d size 4 drop_remainder padding(%n : !i) : (!numbers) -> !batches
  // CHECK: dtf.data.scan %arg0 from(%arg1 : tensor<i64>) : !dtf.dataset<tensor<i64>> {
  %e = dtf.data.scan %d from(%n : !i) : !numbers {
  ^bb0(%state: !i, %x: !i):
    dtf.yield %x, %state : !i, !i
  }
  return
}

func.func @iterators(%d: !batches) {
  // CHECK: dtf.data.pipeline private "input" in "box" : !dtf.iterator<tensor<?xi64>> {
  %it = dtf.data.pipeline private "input" in "box" : !dtf.iterator<tensor<?xi64>> {
    dtf.yield %d : !batches
  }
  // CHECK: dtf.data.next %{{.+}} or_none : !dtf.iterator<tensor<?xi64>>{{$}}
  %has, %x, %first = dtf.data.next %it or_none : !dtf.iterator<tensor<?xi64>>
  // CHECK: dtf.data.next %{{.+}} after(%{{.+}}) : !dtf.iterator<tensor<?xi64>> -> tensor<4xi64>
  %y, %second = dtf.data.next %it after(%first) : !dtf.iterator<tensor<?xi64>> -> tensor<4xi64>
  return
}
