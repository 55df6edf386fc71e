// RUN: dtf-opt %s --dtf-fuse --dtf-offload --split-input-file --verify-diagnostics | FileCheck %s

!size = tensor<i64>
!v = tensor<?xi64>

// Sizes and counters stay on the host, even through a loop. An integer that the GPU made does not.
// CHECK-LABEL: func.func @shape_arithmetic
func.func @shape_arithmetic(%x: !v) attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %n = dtf.dim %x axis 0 : !v
  // CHECK: dtf.pack %{{[^{]+$}}
  %shape = dtf.pack %n, %n axis 0 : (!size, !size) -> tensor<2xi64>
  // CHECK: dtf.fusion {dtfgpu.offload
  // CHECK-NEXT: dtf.reduce max
  %best = dtf.reduce max %x axes [0] : (!v) -> !size
  %count, %total = dtf.while(%n, %n) : (!size, !size) -> (!size, !size) {
  ^bb0(%i: !size, %sum: !size):
    // CHECK: dtf.fusion :
    // CHECK-NEXT: dtf.compare gt
    %goes_on = dtf.compare gt %i, %n : (!size, !size) -> tensor<i1>
    dtf.condition(%goes_on) %i, %sum : !size, !size
  } do {
  ^bb0(%i: !size, %sum: !size):
    // CHECK: dtf.fusion :
    // CHECK-NEXT: dtf.neg
    %next = dtf.neg %i : !size
    // Only a later op of the loop shows that this one's operand is on the GPU.
    // CHECK: dtf.fusion {dtfgpu.offload
    // CHECK-NEXT: dtf.abs
    %size = dtf.abs %sum : !size
    // CHECK: dtf.pack {{.+}}dtfgpu.offload
    %both = dtf.pack %size, %best axis 0 : (!size, !size) -> tensor<2xi64>
    // CHECK: dtf.fusion {dtfgpu.offload
    // CHECK-NEXT: dtf.reduce sum
    %more = dtf.reduce sum %both axes [0] : (tensor<2xi64>) -> !size
    dtf.yield %next, %more : !size, !size
  }
  return
}

// A large constant of one value is made on the GPU.
// CHECK-LABEL: func.func @zeros
// CHECK: dtf.fusion {dtfgpu.offload = {}}
// CHECK-NEXT: dtf.constant
func.func @zeros() -> tensor<1000000xf32> attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %zeros = dtf.constant dense<0.0> : tensor<1000000xf32>
  return %zeros : tensor<1000000xf32>
}

// A list is on the host, and so are its indices, however many they are.
// CHECK-LABEL: func.func @list_indices
// CHECK-NOT: dtfgpu.offload
func.func @list_indices(%items: tensor<?x!dtf.box>) -> tensor<?x!dtf.box>
    attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %count = dtf.dim %items axis 0 : tensor<?x!dtf.box>
  %all = dtf.iota sizes(%count) : tensor<?xi64>
  %sums = dtf.scatter add %items[%all], %items : tensor<?x!dtf.box>, tensor<?xi64>, tensor<?x!dtf.box>
  return %sums : tensor<?x!dtf.box>
}

// CHECK-LABEL: func.func @on_a_cpu
// CHECK-NOT: dtfgpu.offload
func.func @on_a_cpu(%x: !v) -> !v attributes {dtf.device = #dtf.device<"/cpu:0">} {
  %y = dtf.neg %x : !v
  return %y : !v
}

// -----

func.func @by_hand(%x: tensor<2x2xi32>) attributes {dtf.device = #dtf.device<"/gpu:0">} {
  // expected-error @below {{'dtf.matmul' has no kernel for /device:GPU:0; place it on a CPU}}
  %y = dtf.matmul %x, %x : tensor<2x2xi32>
  return
}

// -----

// expected-error @below {{'dtfgpu.offload' must be a dictionary, but is 1}}
func.func private @malformed() attributes {dtfgpu.offload = 1}

// -----

// expected-error @below {{unknown attribute 'dtfgpu.other'}}
func.func private @unknown() attributes {dtfgpu.other}
