// RUN: dtf-opt %s --dtf-place --dtf-reduce-traffic | FileCheck %s

module attributes {dtf.cluster = #dtf.cluster<<"ps:0">, <"worker:0">>} {
  // Rows and a size travel, and not the table.
  // CHECK-LABEL: @parts
  // CHECK-DAG: dtf.gather {{.+}} on "/job:ps/
  // CHECK-DAG: dtf.dim {{.+}} on "/job:ps/
  func.func @parts(%ids: tensor<8xi32>) -> (tensor<8x64xf32>, tensor<i64>) {
    %v = dtf.variable "table" on "/job:ps" : tensor<?x64xf32>
    %table, %read = dtf.read %v : tensor<?x64xf32>
    %rows = dtf.gather %table[%ids] axis 0 : (tensor<?x64xf32>, tensor<8xi32>) -> tensor<8x64xf32>
    %count = dtf.dim %table axis 0 : tensor<?x64xf32>
    return %rows, %count : tensor<8x64xf32>, tensor<i64>
  }

  // Among many ids, each travels once, and so do its row and the sum of its gradients.
  // CHECK-LABEL: @distinct
  // CHECK: %[[IDS:.+]], %[[POSITIONS:.+]] = dtf.unique {{.+}} on "/job:worker/
  // CHECK: %[[ROWS:.+]] = dtf.gather %{{.+}}[%[[IDS]]] {{.+}} on "/job:ps/
  // CHECK: dtf.gather %[[ROWS]][%[[POSITIONS]]] {{.+}} on "/job:worker/
  // CHECK-NOT: dtf.unique
  // CHECK: %[[SUMS:.+]] = dtf.scatter add %{{.+}}[%[[POSITIONS]]], {{.+}} on "/job:worker/
  // CHECK: dtf.assign_rows sub %{{.+}}[%[[IDS]]], %[[SUMS]]
  func.func @distinct(%ids: tensor<99xi32>) {
    %v = dtf.variable "large" on "/job:ps" : tensor<999xf32>
    %table, %read = dtf.read %v : tensor<999xf32>
    %rows = dtf.gather %table[%ids] axis 0 : (tensor<999xf32>, tensor<99xi32>) -> tensor<99xf32>
    %gradient = dtf.exp %rows on "/job:worker" : tensor<99xf32>
    %few, %positions = dtf.unique %ids on "/job:ps" : (tensor<99xi32>) -> (tensor<?xi32>, tensor<99xi64>)
    %count = dtf.dim %few axis 0 on "/job:ps" : tensor<?xi32>
    %zero = dtf.constant dense<0.0> : tensor<f32>
    %zeros = dtf.broadcast %zero sizes(%count) on "/job:ps" : (tensor<f32>) -> tensor<?xf32>
    %sums = dtf.scatter add %zeros[%positions], %gradient on "/job:ps" : tensor<?xf32>, tensor<99xi64>, tensor<99xf32>
    dtf.assign_rows sub %v[%few], %sums : tensor<999xf32>, tensor<?xi32>, tensor<?xf32>
    return
  }

  // A table that is smaller than what is gathered from it travels itself.
  // CHECK-LABEL: @small_table
  // CHECK: dtf.gather {{.+}} on "/job:worker/
  func.func @small_table(%ids: tensor<900xi32>) -> tensor<900xf32> {
    %v = dtf.variable "small" on "/job:ps" : tensor<4xf32>
    %table, %read = dtf.read %v : tensor<4xf32>
    %rows = dtf.gather %table[%ids] axis 0 : (tensor<4xf32>, tensor<900xi32>) -> tensor<900xf32>
    return %rows : tensor<900xf32>
  }

  // CHECK-LABEL: @fill
  // CHECK-NOT: dtf.broadcast %{{.+}} on "/job:ps/
  // CHECK: dtf.broadcast %{{.+}} on "/job:worker/
  // CHECK-NEXT: dtf.exp
  func.func @fill(%x: tensor<f32>) -> tensor<999xf32> {
    %filled = dtf.broadcast %x on "/job:ps" : (tensor<f32>) -> tensor<999xf32>
    %y = dtf.exp %filled : tensor<999xf32>
    return %y : tensor<999xf32>
  }
}
