// RUN: dtf-opt %s --split-input-file --verify-diagnostics --dtf-differentiate=sync-replicas=2 --dtf-order-effects \
// RUN:   --dtf-synchronize=sync-replicas=2 | FileCheck %s

// The gradient is pooled before it is clipped. The count of steps, whose old value the update uses, changes last.
// CHECK-LABEL: func.func @clipped
// CHECK-DAG: %[[W:.+]] = dtf.variable "w"
// CHECK-DAG: %[[N:.+]] = dtf.variable "n"
// CHECK-NOT: dtf.minimum
// CHECK: dtf.offer
// CHECK: %[[WHO:.+]], %{{.+}} = dtf.meet
// CHECK: %[[SUM:.+]], %{{.+}} = dtf.total %{{.+}} of %[[WHO]]
// CHECK: %[[WON:.+]], %{{.+}} = dtf.claim %{{.+}} for(%[[W]] :
// CHECK: %[[APPLIED:.+]] = dtf.if %[[WON]]
// CHECK:   %[[MEAN:.+]] = dtf.div %[[SUM]]
// CHECK:   dtf.minimum %[[MEAN]]
// CHECK:   dtf.assign_sub %[[W]]
// CHECK: dtf.claim %{{.+}} for(%[[N]] : {{.*}}) after(%[[APPLIED]]
// CHECK:   dtf.assign_add %[[N]]
// CHECK: dtf.variable "dtf/rounds/
!v = tensor<2xf32>
!f = tensor<f32>
func.func @clipped(%y: !v) {
  %w = dtf.variable "w" : !v
  %n = dtf.variable "n" : !f
  %one = dtf.constant dense<1.0> : !f
  %steps, %counted = dtf.read %n : !f
  dtf.assign_add %n, %one : !f
  %x, %read = dtf.read %w : !v
  %loss = dtf.mul %x, %y : !v
  %slope = dtf.gradients %loss by(%w) : (!v, !dtf.variable<!v>) -> !v
  %clipped = dtf.minimum %slope, %one : (!v, !f) -> !v
  %change = dtf.div %clipped, %steps : (!v, !f) -> !v
  dtf.assign_sub %w, %change : !v
  return
}

// -----

// Where no gradient is in sight, the change itself is pooled. Rows are joined.
// CHECK-LABEL: func.func @plain
// CHECK: %[[SQUARE:.+]] = dtf.mul %arg0, %arg0
// CHECK: dtf.offer %{{.+}}(%[[SQUARE]] :
// CHECK-DAG: dtf.total %{{.+}} joins or %arg1 {{.*}} -> tensor<?xi32>
// CHECK-DAG: dtf.total %{{.+}} joins or %arg2 {{.*}} -> tensor<?x2xf32>
func.func @plain(%x: tensor<2xf32>, %ids: tensor<3xi32>, %rows: tensor<3x2xf32>) {
  %w = dtf.variable "w" : tensor<2xf32>
  %table = dtf.variable "table" : tensor<9x2xf32>
  %square = dtf.mul %x, %x : tensor<2xf32>
  dtf.assign_add %w, %square : tensor<2xf32>
  dtf.assign_rows add %table[%ids], %rows : tensor<9x2xf32>, tensor<3xi32>, tensor<3x2xf32>
  return
}

// An initializer is not a step.
// CHECK-LABEL: func.func @init
// CHECK-NOT: dtf.meet
func.func @init(%x: tensor<2xf32>) {
  %w = dtf.variable "w" : tensor<2xf32>
  dtf.assign %w, %x : tensor<2xf32>
  return
}

// -----

// A key that the step advances differs between the replicas.
// CHECK-LABEL: func.func @keyed
// CHECK: dtf.replica
// CHECK: %[[KEY:.+]] = dtf.add
// CHECK: dtf.random_uniform key %[[KEY]]
!k = tensor<3xi64>
func.func @keyed() -> tensor<4xf32> {
  %seed = dtf.variable "seed" : !k
  %key, %read = dtf.read %seed : !k
  %noise, %drawn = dtf.random_uniform key %key : tensor<4xf32>
  dtf.assign_add %seed, %key : !k
  return %noise : tensor<4xf32>
}

// -----

!v = tensor<2xf32>
func.func @written_early(%y: !v) {
  %w = dtf.variable "w" : !v
  dtf.assign_add %w, %y : !v
  // expected-error @+1 {{after the step has written it, but synchronous replicas write only at its end}}
  %x, %read = dtf.read %w : !v
  %loss = dtf.mul %x, %x : !v
  %scaled = dtf.mul %loss, %y : !v
  %slope = dtf.gradients %scaled by(%w) : (!v, !dtf.variable<!v>) -> !v
  dtf.assign_sub %w, %slope : !v
  return
}

// -----

!v = tensor<2xf32>
func.func @in_branch(%y: !v, %p: tensor<i1>) {
  %w = dtf.variable "w" : !v
  dtf.if %p : () {
    %x = dtf.softmax %y : !v
    // expected-error @+1 {{synchronous replicas cannot find the gradient of this update}}
    dtf.assign_sub %w, %x : !v
  } else {
  }
  return
}

// -----

!v = tensor<2xf32>
func.func @result_of_branch(%p: tensor<i1>) -> !v {
  %w = dtf.variable "w" : !v
  %one = dtf.constant dense<1.0> : !v
  // expected-error @+1 {{only one of the synchronous replicas runs it, but all need its result}}
  %r = dtf.if %p : (!v) {
    dtf.assign_sub %w, %one : !v
    dtf.yield %one : !v
  } else {
    dtf.yield %one : !v
  }
  return %r : !v
}

// -----

func.func @text(%name: tensor<!dtf.string>) {
  %last = dtf.variable "last" : tensor<!dtf.string>
  dtf.assign %last, %name : tensor<!dtf.string>
  // expected-error @+1 {{synchronous replicas cannot pool}}
  return
}

// -----

func.func @passed_in(%w: !dtf.variable<tensor<f32>>, %x: tensor<f32>) {
  // expected-error @+1 {{synchronous replicas need the name of each variable that they write}}
  dtf.assign %w, %x : tensor<f32>
  return
}

// -----

func.func @both_ways(%ids: tensor<2xi32>, %x: tensor<2xf32>) {
  %w = dtf.variable "w" : tensor<2xf32>
  dtf.assign_add %w, %x : tensor<2xf32>
  // expected-error @+1 {{is both a dense gradient and a part of a sparse one}}
  dtf.assign_rows add %w[%ids], %x : tensor<2xf32>, tensor<2xi32>, tensor<2xf32>
  return
}
