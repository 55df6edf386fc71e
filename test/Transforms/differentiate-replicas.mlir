// RUN: dtf-opt %s --split-input-file --verify-diagnostics --dtf-differentiate=sync-replicas=2 | FileCheck %s

// Gradients are offered, all meet after their reads, and one replica updates and counts.
// CHECK-LABEL: func.func @main
// CHECK-SAME: dtf.global_step = "step"
// CHECK: %[[W:.+]] = dtf.variable "w"
// CHECK: %[[STEP:.+]] = dtf.variable "step"
// CHECK: %{{.+}}, %[[READ:.+]] = dtf.read %[[W]]
// CHECK: %[[POOL:.+]] = dtf.meeting "dtf/gradients/w" with "w and its slots"
// CHECK: %[[OFFERED:.+]] = dtf.offer %[[POOL]]
// CHECK: %[[HALL:.+]] = dtf.meeting "dtf/replicas/w" with "step and its slots"
// CHECK: %[[WHO:.+]], %{{.+}} = dtf.meet %[[HALL]] quorum 2 after(%[[READ]], %[[OFFERED]])
// CHECK: %[[WON:.+]], %[[SUM:.+]], %{{.+}} = dtf.claim %[[POOL]] of %[[WHO]] for(%[[W]]
// CHECK: %[[APPLIED:.+]] = dtf.if %[[WON]]
// CHECK:   dtf.div %[[SUM]]
// CHECK:   %{{.+}}, %[[UPDATED:.+]] = dtf.update %[[W]]
// CHECK:   dtf.release %[[POOL]] after(%[[UPDATED]])
// CHECK: %[[ROUND:.+]] = dtf.variable "dtf/rounds/w"
// CHECK: dtf.claim %[[HALL]] of %[[WHO]] for(%[[ROUND]], %[[STEP]] : {{.*}}) after(%[[APPLIED]])
// CHECK:   dtf.assign_add %[[ROUND]]
// CHECK:   dtf.assign_add %[[STEP]]
// CHECK:   dtf.release %[[HALL]]
func.func @main() {
  %w = dtf.variable "w" : tensor<f32>
  %step = dtf.variable "step" : tensor<i64>
  %x, %read = dtf.read %w : tensor<f32>
  %loss = dtf.mul %x, %x : tensor<f32>
  %rate = dtf.constant dense<0.1> : tensor<f32>
  dtf.minimize %loss by sgd(%rate) counting %step : tensor<f32>, tensor<f32>
  return
}

// -----

// The winner has its rate before it claims, and sparse gradients are joined.
// CHECK-LABEL: func.func @sparse
// CHECK: %[[HAS_RATE:.+]] = dtf.await %arg1 with "e and its slots"
// CHECK: dtf.claim {{.*}} joins for({{.*}}) after(%[[HAS_RATE]])
// CHECK: dtf.unique
// CHECK: dtf.update %{{.+}} rows(
func.func @sparse(%ids: tensor<3xi64>, %rate: tensor<f32>) {
  %e = dtf.variable "e" : tensor<9xf32>
  %all, %read = dtf.read %e : tensor<9xf32>
  %rows = dtf.gather %all[%ids] axis 0 : (tensor<9xf32>, tensor<3xi64>) -> tensor<3xf32>
  dtf.minimize %rows by sgd(%rate) : tensor<3xf32>, tensor<f32>
  return
}

// -----

func.func @in_a_branch(%trains: tensor<i1>, %rate: tensor<f32>) {
  %w = dtf.variable "w" : tensor<f32>
  dtf.if %trains : () {
    %x, %read = dtf.read %w : tensor<f32>
    // expected-error @+1 {{it cannot be in a branch or a loop}}
    dtf.minimize %x by sgd(%rate) : tensor<f32>, tensor<f32>
  } else {
  }
  return
}

// -----

// Updates that are written by hand, or clipped by a global norm, are left for dtf-synchronize.
// CHECK-LABEL: func.func @marked
// CHECK-NOT: dtf.meet
// CHECK: dtf.update
// CHECK-NOT: dtf.meet
func.func @marked(%rate: tensor<f32>) {
  %w = dtf.variable "w" : tensor<f32>
  %x, %read = dtf.read %w : tensor<f32>
  dtf.minimize %x by sgd(%rate, {global_clip_norm = 1.0}) : tensor<f32>, tensor<f32>
  return
}
