// RUN: dtf-opt %s --dtf-optimize | FileCheck %s --implicit-check-not=' dtf.reshape'

!cube = tensor<2x3x4xf32>
!rows = tensor<6x4xf32>
!flat = tensor<24xf32>

// CHECK-LABEL: @cancel
// CHECK: return %arg0
func.func @cancel(%x: !cube) -> !cube {
  %rows = dtf.reshape %x : (!cube) -> !rows
  %back = dtf.reshape %rows : (!rows) -> !cube
  return %back : !cube
}

// CHECK-LABEL: @merge
// CHECK: dtf.reshape %arg0 : (tensor<2x3x4xf32>) -> tensor<1x24xf32>
// CHECK-NEXT: return
func.func @merge(%x: !cube) -> tensor<1x24xf32> {
  %rows = dtf.reshape %x : (!cube) -> !rows
  %flat = dtf.reshape %rows : (!rows) -> !flat
  %row = dtf.expand_dims %flat axes [0] : (!flat) -> tensor<1x24xf32>
  return %row : tensor<1x24xf32>
}

// CHECK-LABEL: @open_sizes
// CHECK: return %arg0
func.func @open_sizes(%x: tensor<?x12xf32>) -> tensor<?x12xf32> {
  %n = dtf.dim %x axis 0 : tensor<?x12xf32>
  %split = dtf.reshape %x sizes(%n) : (tensor<?x12xf32>) -> tensor<?x3x4xf32>
  %back = dtf.reshape %split sizes(%n) : (tensor<?x3x4xf32>) -> tensor<?x12xf32>
  return %back : tensor<?x12xf32>
}

// The first one fails unless it gets 24 elements.
// CHECK-LABEL: @may_fail
// CHECK-COUNT-2: dtf.reshape
func.func @may_fail(%x: tensor<?xf32>) -> !flat {
  %rows = dtf.reshape %x : (tensor<?xf32>) -> !rows
  %flat = dtf.reshape %rows : (!rows) -> !flat
  return %flat : !flat
}

// CHECK-LABEL: @sink
// CHECK: %[[BIASED:.+]] = dtf.add %arg0, %arg1 : (tensor<6x4xf32>, tensor<4xf32>)
// CHECK: %[[GATE:.+]] = dtf.sigmoid %[[BIASED]]
// CHECK: %[[RESULT:.+]] = dtf.mul %[[BIASED]], %[[GATE]]
// CHECK: return %[[RESULT]]
func.func @sink(%x: !rows, %bias: tensor<4xf32>) -> !rows {
  %cube = dtf.reshape %x : (!rows) -> !cube
  %biased = dtf.add %cube, %bias : (!cube, tensor<4xf32>) -> !cube
  %gate = dtf.sigmoid %biased : !cube
  %swish = dtf.mul %biased, %gate : !cube
  %back = dtf.reshape %swish : (!cube) -> !rows
  return %back : !rows
}

// The bias runs along an axis that the input lacks.
// CHECK-LABEL: @other_rows
// CHECK-COUNT-2: dtf.reshape
func.func @other_rows(%x: !flat, %bias: tensor<4xf32>) -> !flat {
  %cube = dtf.reshape %x : (!flat) -> !cube
  %biased = dtf.add %cube, %bias : (!cube, tensor<4xf32>) -> !cube
  %back = dtf.reshape %biased : (!cube) -> !flat
  return %back : !flat
}

// CHECK-LABEL: @fetched
// CHECK-COUNT-2: dtf.reshape
func.func @fetched(%x: !flat) -> (!flat, !cube) {
  %cube = dtf.reshape %x : (!flat) -> !cube
  %exp = dtf.exp %cube : !cube
  %back = dtf.reshape %exp : (!cube) -> !flat
  return %back, %exp : !flat, !cube
}

// The file is not read, and does not exist.
// CHECK-LABEL: @parameter
// CHECK: %[[W:.+]] = dtf.constant #dtf.parameter<"absent", offset = 8, {{.+}}> : tensor<6x4xf32>
// CHECK: return %[[W]]
func.func @parameter() -> !rows {
  %w = dtf.constant #dtf.parameter<"absent", offset = 8, size = 96, hash = "0123456789abcdef0123456789abcdef"> : !flat
  %rows = dtf.reshape %w : (!flat) -> !rows
  return %rows : !rows
}
