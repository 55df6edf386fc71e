// RUN: dtf-opt %s --dtf-fuse --dtf-offload --dtf-convert-to-linalg --dtf-convert-to-gpu \
// RUN:   --dtf-insert-copies | FileCheck %s \
// RUN:   --implicit-check-not=dtfgpu.upload --implicit-check-not=dtfgpu.download

!m = tensor<8x8xf32>
!size = tensor<i64>

// One upload serves all users. A constant needs none, and nor does a size or a view.
// CHECK-LABEL: func.func @once
// CHECK: %[[X:.+]], %{{.+}} = dtf.recv
// CHECK: %[[UP:.+]] = dtfgpu.upload %[[X]]
// CHECK: %[[W:.+]] = dtf.constant {dtfgpu.offload = {}} dense<2
// CHECK: dtf.matmul %[[UP]], %[[W]]
// CHECK: dtf.matmul %{{.+}}, %[[UP]]
// CHECK: %[[ROW:.+]] = dtf.slice
// CHECK: dtf.send %[[ROW]] to "/job:a/replica:0/task:0/device:GPU:1"
// CHECK: %[[DOWN:.+]] = dtfgpu.download %[[ROW]]
// CHECK: dtf.send %[[DOWN]] to "/job:b/replica:0/task:0/device:GPU:1"
func.func @once() attributes {dtf.device = #dtf.device<"/job:a/replica:0/task:0/gpu:0">} {
  %x, %came = dtf.recv from "/job:a/replica:0/task:0/cpu:0" channel 0 : !m
  %w = dtf.constant dense<2.0> : !m
  %y = dtf.matmul %x, %w : !m
  %z = dtf.matmul %y, %x : !m
  %flat = dtf.reshape %z : (!m) -> tensor<64xf32>
  %start = dtf.constant dense<8> : !size
  %row = dtf.slice %flat from(%start) steps [1] : (tensor<64xf32>) -> tensor<8xf32>
  dtf.send %row to "/job:a/replica:0/task:0/gpu:1" channel 1 : tensor<8xf32>
  dtf.send %row to "/job:b/replica:0/task:0/gpu:1" channel 2 : tensor<8xf32>
  return
}

// What a loop takes from outside is copied before it, and what a branch alone needs is copied in it.
// CHECK-LABEL: func.func @control_flow
// CHECK: dtfgpu.upload %arg0
// CHECK: dtfgpu.download %arg2
// CHECK: dtf.while
// CHECK:   %[[TEST:.+]], %{{.+}} = dtf.launch
// CHECK:   %[[KNOWN:.+]] = dtfgpu.download %[[TEST]]
// CHECK:   dtf.condition(%[[KNOWN]])
// CHECK:   dtf.if
// CHECK:     dtfgpu.upload %arg1
func.func @control_flow(%x: tensor<f32>, %y: tensor<f32>, %p: tensor<i1>)
    attributes {dtf.device = #dtf.device<"/job:a/replica:0/task:0/gpu:0">} {
  dtf.while() : () -> () {
    %goes_on = dtf.compare lt %x, %x : (tensor<f32>, tensor<f32>) -> tensor<i1>
    dtf.condition(%goes_on)
  } do {
    dtf.if %p : () {
      %rarely = dtf.neg %y : tensor<f32>
      dtf.summary scalar "y", %rarely : tensor<f32>
    } else {
    }
    dtf.yield
  }
  return
}

// A summary takes its tensor where it is, so a step that records nothing copies nothing.
// CHECK-LABEL: func.func @summary
// CHECK: dtfgpu.upload
// CHECK: %[[Y:.+]], %{{.+}} = dtf.launch
// CHECK: dtf.summary histogram "y", %[[Y]]
func.func @summary(%x: !m) attributes {dtf.device = #dtf.device<"/job:a/replica:0/task:0/gpu:0">} {
  %y = dtf.neg %x : !m
  dtf.summary histogram "y", %y : !m
  return
}

// A cache stays on the GPU from step to step, but the host must know where its new rows go.
// CHECK-LABEL: func.func @cache
// CHECK-DAG: dtfgpu.upload %arg0
// CHECK-DAG: %[[PAST:.+]] = dtfgpu.upload %{{[0-9]+}}
// CHECK-DAG: dtfgpu.download %arg1
// CHECK-DAG: dtfgpu.download %arg2
// CHECK: %[[PRESENT:.+]] = dtf.extend %[[PAST]]
// CHECK-NEXT: dtf.carry "cache", %[[PRESENT]]
func.func @cache(%rows: tensor<1x2xf32>, %starts: tensor<2xi64>, %length: tensor<i64>)
    attributes {dtf.device = #dtf.device<"/job:a/replica:0/task:0/gpu:0">} {
  %zero = dtf.constant dense<0> : tensor<i64>
  %past = dtf.carried "cache" sizes(%zero) : tensor<?x2xf32>
  %present = dtf.extend %past, %rows at %starts : tensor<2xi64> length %length
      : (tensor<?x2xf32>, tensor<1x2xf32>) -> tensor<?x2xf32>
  dtf.carry "cache", %present : tensor<?x2xf32>
  return
}
