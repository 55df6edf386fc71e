// DEFINE: %{tidy} = --dtf-place --canonicalize | sed 's|/replica:0||; s|/device:CPU:0||'
// RUN: dtf-opt %s --dtf-split-variables="above=100 columns=up rows=down,product" %{tidy} | FileCheck %s

module attributes {dtf.cluster = #dtf.cluster<<"ps:0">, <"ps:1">, <"worker:0">, <"worker:1">>} {
  // Each part draws its own rows, and is saved as part of the whole. A small variable stays whole.
  // CHECK-LABEL: func.func @init
  // CHECK: dtf.node "table/part_1" {{.+}} saved_as "table" saved_part "9 4 4,5:-"
  // CHECK: %[[PART:.+]] = dtf.variable "table/part_1" on "/job:ps/task:1" : tensor<5x4xf32>
  // CHECK: dtf.variable "small"
  // CHECK: dtf.random_normal part({{.+}}) seed 1 on "/job:ps/task:0" : tensor<4x4xf32>
  // CHECK: %[[ROWS:.+]], %{{.+}} = dtf.random_normal part({{.+}}) seed 1 on "/job:ps/task:1" : tensor<5x4xf32>
  // CHECK: dtf.assign %[[PART]], %[[ROWS]]
  func.func @init() {
    %v = dtf.variable "table" : tensor<9x4xf32>
    %small = dtf.variable "small" : tensor<4xf32>
    %x, %t = dtf.random_normal seed 1 : tensor<9x4xf32>
    %a = dtf.assign %v, %x : tensor<9x4xf32>
    %zeros = dtf.constant dense<0.0> : tensor<4xf32>
    %b = dtf.assign %small, %zeros : tensor<4xf32>
    return
  }

  // The table is never put together.
  // CHECK-LABEL: func.func @look_up
  // CHECK-NOT: tensor<9x4xf32>
  // CHECK: dtf.gather {{.+}} on "/job:ps/task:0" : (tensor<4x4xf32>, tensor<?xi64>)
  // CHECK: dtf.gather {{.+}} on "/job:ps/task:1" : (tensor<5x4xf32>, tensor<?xi64>)
  // CHECK-NOT: tensor<9x4xf32>
  func.func @look_up(%ids: tensor<3xi32>) -> tensor<3x4xf32> {
    %v = dtf.variable "table" : tensor<9x4xf32>
    %table, %t = dtf.read %v : tensor<9x4xf32>
    %rows = dtf.gather %table[%ids] axis 0 : (tensor<9x4xf32>, tensor<3xi32>) -> tensor<3x4xf32>
    return %rows : tensor<3x4xf32>
  }

  // Nor is it cut by columns for a layer that wants its result so.
  // CHECK-LABEL: func.func @embed
  // CHECK-NOT: tensor<8x2xf32>
  // CHECK: dtf.gather {{.+}} on "/job:worker/task:1" : (tensor<4x4xf32>, tensor<?xi64>)
  // CHECK-NOT: tensor<8x2xf32>
  func.func @embed(%ids: tensor<3xi32>) -> tensor<3x5xf32> {
    %v = dtf.variable "down/words" : tensor<8x4xf32>
    %w = dtf.variable "down/layer" : tensor<4x5xf32>
    %table, %t = dtf.read %v : tensor<8x4xf32>
    %layer, %u = dtf.read %w : tensor<4x5xf32>
    %rows = dtf.gather %table[%ids] axis 0 : (tensor<8x4xf32>, tensor<3xi32>) -> tensor<3x4xf32>
    %y = dtf.matmul %rows, %layer : (tensor<3x4xf32>, tensor<4x5xf32>) -> tensor<3x5xf32>
    return %y : tensor<3x5xf32>
  }

  // Columns and then rows need only one sum, at the end.
  // CHECK-LABEL: func.func @layers
  // CHECK-NOT: dtf.concat
  // CHECK: dtf.matmul {{.+}} on "/job:worker/task:1" {{.+}} -> tensor<2x3xf32>
  // CHECK: dtf.tanh {{.+}} on "/job:worker/task:1" : tensor<2x3xf32>
  // CHECK: %[[FIRST:.+]] = dtf.matmul {{.+}} on "/job:worker/task:0" : (tensor<2x3xf32>, tensor<3x4xf32>)
  // CHECK: %[[SECOND:.+]] = dtf.matmul {{.+}} on "/job:worker/task:1" : (tensor<2x3xf32>, tensor<3x4xf32>)
  // CHECK: dtf.add %[[FIRST]], %[[SECOND]]
  func.func @layers(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
    %u = dtf.variable "up" : tensor<4x6xf32>
    %d = dtf.variable "down" : tensor<6x4xf32>
    %up, %t = dtf.read %u : tensor<4x6xf32>
    %down, %s = dtf.read %d : tensor<6x4xf32>
    %p = dtf.matmul %x, %up : (tensor<2x4xf32>, tensor<4x6xf32>) -> tensor<2x6xf32>
    %h = dtf.tanh %p : tensor<2x6xf32>
    %y = dtf.matmul %h, %down : (tensor<2x6xf32>, tensor<6x4xf32>) -> tensor<2x4xf32>
    return %y : tensor<2x4xf32>
  }

  // A product without weights is named itself.
  // CHECK-LABEL: func.func @product
  // CHECK: dtf.matmul {{.+}} on "/job:worker/task:0" {{.+}} -> tensor<3x6xf32>
  // CHECK: dtf.matmul {{.+}} on "/job:worker/task:1" {{.+}} -> tensor<3x6xf32>
  // CHECK: dtf.concat {{.+}} axis 0
  func.func @product(%a: tensor<6x6xf32>) -> tensor<6x6xf32> {
    %y = dtf.matmul %a, %a : tensor<6x6xf32> loc("product")
    return %y : tensor<6x6xf32>
  }
}
