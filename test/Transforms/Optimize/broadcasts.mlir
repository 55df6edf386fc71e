// RUN: dtf-opt %s --dtf-optimize | FileCheck %s

!row = tensor<8xf32>
!whole = tensor<4x8xf32>

// The gradient of a mean divides each element once.
// CHECK-LABEL: @mean
// CHECK: %[[SHARE:.+]] = dtf.div %arg0, %arg1 : (tensor<8xf32>, tensor<f32>)
// CHECK-NEXT: dtf.broadcast %[[SHARE]]
func.func @mean(%dy: !row, %count: tensor<f32>) -> !whole {
  %tiled = dtf.broadcast %dy : (!row) -> tensor<4x1x8xf32>
  %spread = dtf.squeeze %tiled axes [1] : (tensor<4x1x8xf32>) -> !whole
  %dx = dtf.div %spread, %count : (!whole, tensor<f32>) -> !whole
  return %dx : !whole
}

// CHECK-LABEL: @shared
// CHECK: %[[SPREAD:.+]] = dtf.broadcast %arg0
// CHECK-NEXT: dtf.div %[[SPREAD]]
func.func @shared(%dy: !row, %count: tensor<f32>) -> (!whole, !whole) {
  %spread = dtf.broadcast %dy : (!row) -> !whole
  %dx = dtf.div %spread, %count : (!whole, tensor<f32>) -> !whole
  return %dx, %spread : !whole, !whole
}
