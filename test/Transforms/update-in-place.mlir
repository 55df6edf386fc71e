// RUN: dtf-opt %s --dtf-order-effects --dtf-decompose --canonicalize --dtf-update-in-place | FileCheck %s

!v = tensor<8xf32>

// Keras's momentum becomes one update, which takes no snapshot.
// CHECK-LABEL: @momentum
// CHECK-DAG: %[[M:.+]] = dtf.variable "m"
// CHECK-DAG: %[[W:.+]] = dtf.variable "w"
// CHECK-NOT: dtf.read
// CHECK: dtf.update %[[W]], %[[M]]
// CHECK-NEXT: ^bb0(%[[OLD_W:.+]]: tensor<8xf32>, %[[OLD_M:.+]]: tensor<8xf32>):
// CHECK-NEXT: %[[NEW_M:.+]] = dtf.sub %[[OLD_M]], %arg0
// CHECK-NEXT: %[[NEW_W:.+]] = dtf.add %[[OLD_W]], %[[NEW_M]]
// CHECK-NEXT: dtf.yield %[[NEW_W]], %[[NEW_M]]
// CHECK-NOT: dtf.update
func.func @momentum(%g: !v) {
  %m = dtf.variable "m" : !v
  %w = dtf.variable "w" : !v
  %old, %t0 = dtf.read %m : !v
  %new = dtf.sub %old, %g : !v
  dtf.assign %m, %new : !v
  %step, %t1 = dtf.read %m : !v
  dtf.assign_add %w, %step : !v
  return
}

// A snapshot that is also fetched has to be taken.
// CHECK-LABEL: @fetched
// CHECK: dtf.read
// CHECK: dtf.assign
func.func @fetched(%g: !v) -> !v {
  %m = dtf.variable "m" : !v
  %old, %t = dtf.read %m : !v
  %new = dtf.sub %old, %g : !v
  dtf.assign %m, %new : !v
  return %old : !v
}

// The variable has another value by the time of the last write.
// CHECK-LABEL: @written_between
// CHECK: dtf.read
// CHECK-COUNT-2: dtf.assign
func.func @written_between(%g: !v) {
  %m = dtf.variable "m" : !v
  %old, %t = dtf.read %m : !v
  dtf.assign %m, %g : !v
  %new = dtf.sub %old, %g : !v
  dtf.assign %m, %new : !v
  return
}

// An op that others can see might lead them to write the variable.
// CHECK-LABEL: @seen_between
// CHECK: dtf.read
// CHECK: dtf.assign
func.func @seen_between(%g: !v) {
  %m = dtf.variable "m" : !v
  %old, %t = dtf.read %m : !v
  dtf.print "read" after(%t)
  %new = dtf.sub %old, %g : !v
  dtf.assign %m, %new : !v
  return
}

// The same holds wherever that op stands in the block.
// CHECK-LABEL: @seen_later
// CHECK: dtf.read
// CHECK: dtf.assign
func.func @seen_later(%g: !v) {
  %m = dtf.variable "m" : !v
  %old, %t = dtf.read %m : !v
  %new = dtf.sub %old, %g : !v
  dtf.assign %m, %new : !v
  dtf.print "read" after(%t)
  return
}

// The first update must not wait for a tensor that may come only once it has run.
// CHECK-LABEL: @waits_for_more
// CHECK: dtf.update
// CHECK: dtf.read
// CHECK: dtf.update
func.func @waits_for_more(%g: !v) {
  %m = dtf.variable "m" : !v
  %w = dtf.variable "w" : !v
  %x, %got = dtf.recv from "/job:other/replica:0/task:0/cpu:0" channel 0 : !v
  dtf.assign_add %m, %g : !v
  %step, %t = dtf.read %m : !v
  %scaled = dtf.mul %step, %x : !v
  dtf.assign_add %w, %scaled : !v
  return
}

// Counters stay apart, so that each addition can be undone.
// CHECK-LABEL: @counters
// CHECK-COUNT-2: dtf.update
func.func @counters(%one: tensor<i64>) {
  %a = dtf.variable "a" : tensor<i64>
  %b = dtf.variable "b" : tensor<i64>
  dtf.assign_add %a, %one : tensor<i64>
  %count, %t = dtf.read %a : tensor<i64>
  dtf.assign_add %b, %count : tensor<i64>
  return
}

// Each new element needs all the old ones.
// CHECK-LABEL: @not_elementwise
// CHECK: dtf.read
// CHECK: dtf.assign
func.func @not_elementwise() {
  %m = dtf.variable "m" : !v
  %old, %t = dtf.read %m : !v
  %total = dtf.reduce sum %old axes [0] : (!v) -> tensor<f32>
  %new = dtf.div %old, %total : (!v, tensor<f32>) -> !v
  dtf.assign %m, %new : !v
  return
}

// In place, this would read elements that it has written.
// CHECK-LABEL: @transposed_inside
// CHECK: dtf.read
!square = tensor<4x4xf32>
func.func @transposed_inside() {
  %m = dtf.variable "m" : !square
  %old, %t = dtf.read %m : !square
  %new, %done = dtf.update %m : !square {
  ^bb0(%now: !square):
    %turned = dtf.transpose %old axes [1, 0] : !square
    %sum = dtf.add %now, %turned : !square
    dtf.yield %sum : !square
  }
  return
}

// Another reader needs the first update before the second has run.
// CHECK-LABEL: @read_between
// CHECK: dtf.update
// CHECK-COUNT-2: dtf.read
// CHECK: dtf.update
func.func @read_between(%g: !v) -> !v {
  %m = dtf.variable "m" : !v
  %w = dtf.variable "w" : !v
  dtf.assign_add %m, %g : !v
  %step, %t0 = dtf.read %m : !v
  %shown, %t1 = dtf.read %m : !v
  dtf.assign_add %w, %step : !v
  return %shown : !v
}
