// RUN: dtf-opt %s --dtf-fuse --dtf-convert-to-linalg --split-input-file --verify-diagnostics | FileCheck %s

// Equal nests share a kernel, and dense axes become one loop.
// CHECK-LABEL: @twice
// CHECK: dtf.launch @kernels::[[K:@kernel_[0-9a-f]+]](%arg0) {{.+}} parallel overwrites [0]
// CHECK: dtf.launch @kernels::[[K]](%arg1)
// CHECK: func.func [[K]](
// CHECK: sizes: [12], strides: [1]
// CHECK: iterator_types = ["parallel"]
// CHECK: math.exp
// CHECK-NOT: func.func @kernel
func.func @twice(%x: tensor<3x4xf32>, %y: tensor<3x4xf32>) -> (tensor<3x4xf32>, tensor<3x4xf32>) {
  %0 = dtf.exp %x : tensor<3x4xf32>
  %1 = dtf.exp %y : tensor<3x4xf32>
  return %0, %1 : tensor<3x4xf32>, tensor<3x4xf32>
}

// -----

// Either size may be 1, so the launch broadcasts them and the kernel picks its strides.
// CHECK-LABEL: @undecided
// CHECK: dims [1, 0, 0, 1, 1, 0, 0, 1, 0, 3, 0, 1] loops [3] shapes [] cost
// CHECK-NOT: parallel
// CHECK-COUNT-2: arith.select
// CHECK: linalg.fill
// CHECK: iterator_types = ["reduction"]
func.func @undecided(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<f32> {
  %0 = dtf.mul %x, %y : tensor<?xf32>
  %1 = dtf.reduce sum %0 axes [0] : (tensor<?xf32>) -> tensor<f32>
  return %1 : tensor<f32>
}

// -----

// A loop of scalars polls the step's failure flag.
// CHECK-LABEL: @loop
// CHECK: scf.while
// CHECK: llvm.load volatile
func.func @loop(%p: tensor<i1>) -> tensor<i1> {
  %y = dtf.while(%p) : (tensor<i1>) -> tensor<i1> {
  ^bb0(%a: tensor<i1>):
    dtf.condition(%a) %a : tensor<i1>
  } do {
  ^bb0(%a: tensor<i1>):
    %b = dtf.not %a : tensor<i1>
    dtf.yield %b : tensor<i1>
  }
  return %y : tensor<i1>
}

// -----

func.func @foreign(%x: tensor<2xf32>) {
  dtf.fusion : (tensor<2xf32>) {
    // expected-error @+1 {{'dtf.softmax' cannot be part of this loop nest}}
    %y = dtf.softmax %x : tensor<2xf32>
    dtf.yield %y : tensor<2xf32>
  }
  return
}

// -----

func.func @rootless(%x: tensor<2xf32>) {
  // expected-error @+1 {{a fusion computes its first result}}
  dtf.fusion : (tensor<2xf32>) {
    dtf.yield %x : tensor<2xf32>
  }
  return
}

// -----

func.func @loop_of_strings(%text: tensor<!dtf.string>, %p: tensor<i1>) {
  dtf.fusion : (tensor<i1>) {
    %same = dtf.while(%text) : (tensor<!dtf.string>) -> tensor<!dtf.string> {
    ^bb0(%a: tensor<!dtf.string>):
      // expected-error @+1 {{'dtf.condition' cannot be part of this loop nest}}
      dtf.condition(%p) %a : tensor<!dtf.string>
    } do {
    ^bb0(%a: tensor<!dtf.string>):
      dtf.yield %a : tensor<!dtf.string>
    }
    dtf.yield %p : tensor<i1>
  }
  return
}
