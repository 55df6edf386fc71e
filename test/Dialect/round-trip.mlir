// RUN: dtf-opt %s | dtf-opt | FileCheck %s
// RUN: dtf-opt %s --mlir-print-op-generic | dtf-opt | FileCheck %s

// CHECK: dtf.cluster = #dtf.cluster<<"ps:0">, <"worker:0", cpus = 2, gpus = 1>>
// CHECK-SAME: #dtf.rule<{{ ?}}kind "Var*" on "/device:CPU:0">
module attributes {dtf.cluster = #dtf.cluster<<"ps:0">, <"worker:0", cpus = 2, gpus = 1>>,
                   dtf.rules = [#dtf.rule<kind "Var*" on "/cpu:0">]} {

// Device names are kept in one spelling.
// CHECK-LABEL: @placement
// CHECK: dtf.neg %{{.+}} on "/job:ps/device:GPU:1" with "group" : tensor<f32>
// CHECK: dtf.abs %{{.+}} on "/job:ps" : tensor<f32>
// CHECK: dtf.exp %{{[a-z0-9]+}} : tensor<f32>
func.func @placement(%x: tensor<f32>) {
  %0 = dtf.neg %x on "job:ps/gpu:1" with "group" : tensor<f32>
  %1 = dtf.abs %x on "/job:ps/task:*" : tensor<f32>
  %2 = dtf.exp %x : tensor<f32>
  return
}

// CHECK-LABEL: @shapes
// CHECK: dtf.add {{.+}} : (tensor<?x4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
// CHECK: dtf.matmul %{{.+}} transposed, %{{.+}} -> tensor<4x4xf32>
// CHECK: dtf.reshape %{{.+}} sizes(%{{.+}}) : (tensor<?x4xf32>) -> tensor<2x?x2xf32>
// CHECK: dtf.slice %{{.+}} from(%{{.+}}) steps [-1] : (tensor<4xf32>) -> tensor<2xf32>
// CHECK: dtf.gather %{{.+}}[%{{.+}}] axis 1
// CHECK: dtf.top_k %{{.+}}, %{{.+}} : (tensor<?x4xf32>) -> tensor<?x?xi64>
func.func @shapes(%x: tensor<?x4xf32>, %row: tensor<4xf32>) {
  %0 = dtf.add %x, %row : (tensor<?x4xf32>, tensor<4xf32>) -> tensor<?x4xf32>
  %1 = dtf.matmul %x transposed, %x : (tensor<?x4xf32>, tensor<?x4xf32>) -> tensor<4x4xf32>
  %n = dtf.dim %x axis 0 : tensor<?x4xf32>
  %2 = dtf.reshape %x sizes(%n) : (tensor<?x4xf32>) -> tensor<2x?x2xf32>
  %3 = dtf.slice %row from(%n) steps [-1] : (tensor<4xf32>) -> tensor<2xf32>
  %4 = dtf.gather %x[%n] axis 1 : (tensor<?x4xf32>, tensor<i64>) -> tensor<?xf32>
  %5 = dtf.top_k %x, %n : (tensor<?x4xf32>) -> tensor<?x?xi64>
  return
}

// CHECK-LABEL: @effects
// CHECK: %[[W:.+]] = dtf.variable "w" in "box" : tensor<?xf32>
// CHECK: dtf.random_normal seed 1 seed2 -2 : tensor<2xf32>
// CHECK: %[[SET:.+]] = dtf.assign %[[W]], %{{.+}} : tensor<?xf32>, tensor<2xf32>
// CHECK: dtf.update %[[W]] after(%[[SET]]) : tensor<?xf32> {
// CHECK: dtf.print "w is"(%{{.+}} : tensor<?xf32>) after(
func.func @effects() {
  %w = dtf.variable "w" in "box" : tensor<?xf32>
  %x, %drawn = dtf.random_normal seed 1 seed2 -2 : tensor<2xf32>
  %set = dtf.assign %w, %x : tensor<?xf32>, tensor<2xf32>
  %new, %updated = dtf.update %w after(%set) : tensor<?xf32> {
  ^bb0(%old: tensor<?xf32>):
    %half = dtf.sqrt %old : tensor<?xf32>
    dtf.yield %half : tensor<?xf32>
  }
  dtf.print "w is"(%new : tensor<?xf32>) after(%updated, %drawn)
  return
}

// CHECK-LABEL: @matrices
// CHECK: dtf.random_int %{{.+}} to %{{.+}} key %{{.+}} : tensor<2x2xi32>
// CHECK: dtf.bitcast %{{.+}} : (tensor<2x2xi32>) -> tensor<2x2xf32>
// CHECK: dtf.triangular_solve %{{.+}} by %{{.+}} upper unit : tensor<2x2xf32>, tensor<2x2xf32>
func.func @matrices(%n: tensor<i64>, %key: tensor<3xi64>) -> (tensor<2x2xf32>, tensor<2xi64>) {
  %bits, %drawn = dtf.random_int %n to %n key %key : tensor<2x2xi32>
  %a = dtf.bitcast %bits : (tensor<2x2xi32>) -> tensor<2x2xf32>
  %lower = dtf.cholesky %a : tensor<2x2xf32>
  %factors, %order = dtf.lu %a : tensor<2x2xf32>
  %x = dtf.triangular_solve %lower by %factors upper unit : tensor<2x2xf32>, tensor<2x2xf32>
  return %x, %order : tensor<2x2xf32>, tensor<2xi64>
}
}
