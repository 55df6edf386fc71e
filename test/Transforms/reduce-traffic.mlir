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
