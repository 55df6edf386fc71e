// RUN: dtf-opt %s --dtf-differentiate --canonicalize --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @colocated
// CHECK: dtf.cos %arg0 on "/job:a"
// CHECK-LABEL: @where_asked
// CHECK: dtf.cos %arg0 on "/job:b"
func.func @colocated(%x: tensor<f32>) -> tensor<f32> {
  %y = dtf.sin %x on "/job:a" : tensor<f32>
  %dx = dtf.gradients %y by(%x) colocated on "/job:b" : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %dx : tensor<f32>
}
func.func @where_asked(%x: tensor<f32>) -> tensor<f32> {
  %y = dtf.sin %x on "/job:a" : tensor<f32>
  %dx = dtf.gradients %y by(%x) on "/job:b" : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %dx : tensor<f32>
}

// CHECK-LABEL: @stopped
// CHECK-NEXT: %[[ZERO:.+]] = dtf.constant dense<0.0
// CHECK-NEXT: return %[[ZERO]]
func.func @stopped(%x: tensor<f32>) -> tensor<f32> {
  %y = dtf.stop_gradient %x : tensor<f32>
  %dx = dtf.gradients %y by(%x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %dx : tensor<f32>
}

// -----

// Nothing of the table's size is computed, and `init` gains the slot.
// CHECK-LABEL: @init
// CHECK: %[[SLOT:.+]] = dtf.variable "table/adagrad/squares" with "table and its slots"
// CHECK: dtf.assign %[[SLOT]]
// CHECK-LABEL: @sparse
// CHECK: dtf.gather
// CHECK-NOT: -> tensor<1000x8xf32>
// CHECK: dtf.update %{{.+}}, %{{.+}} rows(
func.func @init() {
  return
}
func.func @sparse(%ids: tensor<?xi32>, %rate: tensor<f32>) {
  %table = dtf.variable "table" : tensor<1000x8xf32>
  %all, %read = dtf.read %table : tensor<1000x8xf32>
  %rows = dtf.gather %all[%ids] axis 0 : (tensor<1000x8xf32>, tensor<?xi32>) -> tensor<?x8xf32>
  dtf.print "rows"(%rows : tensor<?x8xf32>)
  dtf.minimize %rows by adagrad(%rate) : tensor<?x8xf32>, tensor<f32>
  return
}

// -----

func.func @no_gradient(%x: tensor<2xf32>) {
  // expected-error @+1 {{'dtf.unique' has no gradient; put its result through dtf.stop_gradient}}
  %y:2 = dtf.unique %x : (tensor<2xf32>) -> (tensor<?xf32>, tensor<2xi64>)
  %dx = dtf.gradients %y by(%x) : (tensor<?xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @numeric_laziness(%x: tensor<f32>) {
  // expected-error @+1 {{adam's setting "lazy" must be true or false, but is 1.0}}
  dtf.minimize %x by adam(%x, {lazy = 1.0}) : tensor<f32>, tensor<f32>
  return
}

// -----

func.func @unknown_setting(%x: tensor<f32>) {
  // expected-error @+1 {{adam has no float setting "beta"; it has (beta1, beta2, epsilon)}}
  dtf.minimize %x by adam(%x, {beta = 0.5}) : tensor<f32>, tensor<f32>
  return
}

// -----

func.func @no_variable(%x: tensor<f32>) {
  // expected-error @+1 {{the loss depends on no variable}}
  dtf.minimize %x by sgd(%x) : tensor<f32>, tensor<f32>
  return
}

// -----

func.func @unrelated(%x: tensor<f32>) {
  %v = dtf.variable "v" : tensor<f32>
  // expected-error @+1 {{the loss does not depend on the variable 'v'}}
  dtf.minimize %x by sgd(%x) over(%v : !dtf.variable<tensor<f32>>) : tensor<f32>, tensor<f32>
  return
}

// -----

func.func @no_init(%rate: tensor<f32>) {
  %v = dtf.variable "v" : tensor<f32>
  %x, %read = dtf.read %v : tensor<f32>
  // expected-error @+1 {{the optimizer's slots need an entry 'init'}}
  dtf.minimize %x by momentum(%rate) : tensor<f32>, tensor<f32>
  return
}

// -----

func.func @open_slots(%rate: tensor<f32>) {
  %v = dtf.variable "v" : tensor<?xf32>
  %x, %read = dtf.read %v : tensor<?xf32>
  // expected-error @+1 {{the optimizer's slots need a static shape}}
  dtf.minimize %x by momentum(%rate) : tensor<?xf32>, tensor<f32>
  return
}

// -----

func.func @open_zeros(%x: tensor<f32>) {
  %v = dtf.variable "v" : tensor<?xf32>
  // expected-error @+1 {{the gradient of a variable needs a static shape here}}
  %dv = dtf.gradients %x by(%v) : (tensor<f32>, !dtf.variable<tensor<?xf32>>) -> tensor<?xf32>
  return
}

// -----

func.func @loop_twice(%x: tensor<f32>, %p: tensor<i1>) {
  // expected-error @+1 {{has no gradient}}
  %y = dtf.while(%x) : (tensor<f32>) -> tensor<f32> {
  ^bb0(%a: tensor<f32>):
    dtf.condition(%p) %a : tensor<f32>
  } do {
  ^bb0(%a: tensor<f32>):
    %b = dtf.sin %a : tensor<f32>
    dtf.yield %b : tensor<f32>
  }
  %dx = dtf.gradients %y by(%x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %ddx = dtf.gradients %dx by(%x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @unnamed(%v: !dtf.variable<tensor<f32>> loc("v"), %rate: tensor<f32>) {
  %x, %read = dtf.read %v : tensor<f32>
  // expected-error @+1 {{the variable 'v' is passed in, but an optimizer needs its name}}
  dtf.minimize %x by sgd(%rate) over(%v : !dtf.variable<tensor<f32>>) : tensor<f32>, tensor<f32>
  return
}

// -----

func.func @unnamed_counter(%steps: !dtf.variable<tensor<i64>> loc("steps"), %rate: tensor<f32>) {
  %v = dtf.variable "v" : tensor<f32>
  %x, %read = dtf.read %v : tensor<f32>
  // expected-error @+1 {{the variable 'steps' is passed in}}
  dtf.minimize %x by sgd(%rate) counting %steps : tensor<f32>, tensor<f32>
  return
}

// -----

// A variable that is listed twice takes one step.
// CHECK-LABEL: @listed_twice
// CHECK: dtf.update
// CHECK-NOT: dtf.update
// CHECK: return
func.func @listed_twice(%rate: tensor<f32>) {
  %v = dtf.variable "v" : tensor<f32>
  %x, %read = dtf.read %v : tensor<f32>
  dtf.minimize %x by sgd(%rate) over(%v, %v : !dtf.variable<tensor<f32>>, !dtf.variable<tensor<f32>>) : tensor<f32>, tensor<f32>
  return
}

// -----

// An op outside the branch has a share in the gradient, unless that is stopped.
func.func @outside(%x: tensor<f32>, %p: tensor<i1>) {
  %y = dtf.exp %x : tensor<f32>
  %fixed = dtf.stop_gradient %y : tensor<f32>
  dtf.if %p : () {
    %z = dtf.mul %x, %fixed : tensor<f32>
    %dx = dtf.gradients %z by(%x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  } else {
    %z = dtf.mul %x, %y : tensor<f32>
    // expected-error @+1 {{the gradient would leave out ops that are outside this branch or loop}}
    %dx = dtf.gradients %z by(%x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  }
  return
}

// -----

// A fusion has no operands, but its gradient is not zero.
func.func @fused(%x: tensor<f32>) {
  // expected-error @+1 {{'dtf.fusion' has no gradient}}
  %y = dtf.fusion : (tensor<f32>) {
    %e = dtf.exp %x : tensor<f32>
    dtf.yield %e : tensor<f32>
  }
  %dx = dtf.gradients %y by(%x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

// An op of another dialect says nothing of its gradient.
func.func private @outside(tensor<f32>) -> tensor<f32>
func.func @called(%x: tensor<f32>) {
  // expected-error @+1 {{'func.call' has no gradient}}
  %y = call @outside(%x) : (tensor<f32>) -> tensor<f32>
  %dx = dtf.gradients %y by(%x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

// Two handles with one name are one queue.
!q = !dtf.queue<tensor<f32>>
func.func @through_queue(%x: tensor<f32>) {
  %in = dtf.queue "q" : !q
  %out = dtf.queue "q" : !q
  // expected-note @+1 {{it is stored here}}
  %sent = dtf.enqueue %in(%x : tensor<f32>) : !q
  // expected-error @+1 {{'dtf.dequeue' has no gradient, but may give back what 'dtf.enqueue' stored; put that through dtf.stop_gradient first}}
  %y, %done = dtf.dequeue %out after(%sent) : !q -> tensor<f32>
  %z = dtf.mul %x, %y : tensor<f32>
  %dx = dtf.gradients %z by(%x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

// The array is carried by the loop, and each turn takes what the one before has left.
!list = tensor<?x!dtf.box<tensor<f32>>>
!array = tensor<!dtf.box>
func.func @through_array(%x: tensor<f32>, %items: !list, %start: tensor<f32>, %p: tensor<i1>) {
  %array, %made = dtf.array %items : !list
  %last, %y = dtf.while(%array, %start) : (!array, tensor<f32>) -> (!array, tensor<f32>) {
  ^bb0(%a: !array, %b: tensor<f32>):
    dtf.condition(%p) %a, %b : !array, tensor<f32>
  } do {
  ^bb0(%a: !array, %b: tensor<f32>):
    // expected-error @+1 {{'dtf.pop' has no gradient, but may give back what 'dtf.push' stored}}
    %item, %popped = dtf.pop %a : tensor<f32>
    // expected-note @+1 {{it is stored here}}
    %pushed = dtf.push %array, %x after(%popped) : tensor<f32>
    dtf.yield %a, %item : !array, tensor<f32>
  }
  %dx = dtf.gradients %y by(%x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

// None of these is part of the gradient: an item that was taken before, one from another queue, one
// that was stopped, one that the output does not use, and a variable's new value.
// CHECK-LABEL: @beside_state
// CHECK-NOT: dtf.gradients
// CHECK: return
!t = tensor<f32>
!q = !dtf.queue<!t>
func.func @beside_state(%x: !t) -> !t {
  %first = dtf.queue "first" : !q
  %second = dtf.queue "second" : !q
  %v = dtf.variable "v" : !t
  %before, %0 = dtf.dequeue %first : !q -> !t
  %1 = dtf.enqueue %first(%x : !t) : !q
  %unused, %2 = dtf.dequeue %first : !q -> !t
  %stopped = dtf.stop_gradient %x : !t
  %3 = dtf.enqueue %second(%stopped : !t) : !q
  %other, %4 = dtf.dequeue %second : !q -> !t
  %5 = dtf.assign %v, %x : !t
  %read, %6 = dtf.read %v after(%5) : !t
  %a = dtf.mul %x, %before : !t
  %b = dtf.mul %a, %other : !t
  %c = dtf.mul %b, %read : !t
  %dx = dtf.gradients %c by(%x) : (!t, !t) -> !t
  return %dx : !t
}

// -----

%x = dtf.constant dense<1.0> : tensor<f32>
// expected-error @+1 {{'dtf.gradients' must be in a function}}
%dx = dtf.gradients %x by(%x) : (tensor<f32>, tensor<f32>) -> tensor<f32>

// -----

func.func @negative_norm(%x: tensor<f32>) {
  // expected-error @+1 {{the setting "clip_norm" must be a number from 0 on, but is -1}}
  dtf.minimize %x by sgd(%x, {clip_norm = -1}) : tensor<f32>, tensor<f32>
  return
}

// -----

func.func @unknown_schedule(%x: tensor<f32>) {
  // expected-error @+1 {{the schedule must be one of (constant, linear, cosine, exponential), but is "step"}}
  dtf.minimize %x by sgd(%x, {schedule = "step"}) : tensor<f32>, tensor<f32>
  return
}

// -----

func.func @endless_schedule(%x: tensor<f32>) {
  // expected-error @+1 {{a rate decays by a schedule and decay_steps together}}
  dtf.minimize %x by sgd(%x, {schedule = "cosine"}) : tensor<f32>, tensor<f32>
  return
}

// -----

func.func @no_decay(%x: tensor<f32>) {
  // expected-error @+1 {{an exponential schedule needs decay_to}}
  dtf.minimize %x by sgd(%x, {schedule = "exponential", decay_steps = 9}) : tensor<f32>, tensor<f32>
  return
}

// -----

func.func @no_counter(%x: tensor<f32>) {
  // expected-error @+1 {{the optimizer must be counting them}}
  dtf.minimize %x by sgd(%x, {warmup_steps = 9}) : tensor<f32>, tensor<f32>
  return
}
