// RUN: dtf-opt %s --dtf-fuse --dtf-fuse-reductions | FileCheck %s

!m = tensor<64x32xf32>
!row = tensor<32xf32>

// The two sums of a batch norm's gradient make one pass, which also stores what both need.
// CHECK-LABEL: @siblings
// CHECK: dtf.fusion : (tensor<32xf32>, tensor<32xf32>, tensor<64x32xf32>) {
// CHECK-COUNT-2: dtf.reduce sum
// CHECK-NOT: dtf.fusion
func.func @siblings(%x: !m, %dy: !m, %mask: !m) -> (!row, !row, !m) attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %kept = dtf.mul %dy, %mask : !m
  %of_shift = dtf.reduce sum %kept axes [0] : (!m) -> !row
  %scaled = dtf.mul %kept, %x : !m
  %of_scale = dtf.reduce sum %scaled axes [0] : (!m) -> !row
  return %of_shift, %of_scale, %kept : !row, !row, !m
}

// A variance needs the whole mean first.
// CHECK-LABEL: @dependent
// CHECK-COUNT-2: dtf.fusion
func.func @dependent(%x: !m) -> !row attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %total = dtf.reduce sum %x axes [0] : (!m) -> !row
  %centred = dtf.sub %x, %total : (!m, !row) -> !m
  %spread = dtf.reduce sum %centred axes [0] : (!m) -> !row
  return %spread : !row
}

// These are of two kinds, or share no memory.
// CHECK-LABEL: @unlike
// CHECK-COUNT-3: dtf.fusion
func.func @unlike(%x: !m, %y: !m) -> (!row, !row, !row) attributes {dtf.device = #dtf.device<"/gpu:0">} {
  %0 = dtf.reduce sum %x axes [0] : (!m) -> !row
  %1 = dtf.reduce max %x axes [0] : (!m) -> !row
  %2 = dtf.reduce sum %y axes [0] : (!m) -> !row
  return %0, %1, %2 : !row, !row, !row
}

// CHECK-LABEL: @on_a_cpu
// CHECK-COUNT-2: dtf.fusion
func.func @on_a_cpu(%x: !m) -> (!row, !row) {
  %squares = dtf.mul %x, %x : !m
  %0 = dtf.reduce sum %x axes [0] : (!m) -> !row
  %1 = dtf.reduce sum %squares axes [0] : (!m) -> !row
  return %0, %1 : !row, !row
}
