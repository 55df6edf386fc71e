// A matrix product, and where its ops run: dtf-run examples/matmul.mlir --log-device-placement

// RUN: dtf-run %s --log-device-placement 2>&1 | FileCheck %s
// CHECK: a: (dtf.constant): /job:localhost/replica:0/task:0/device:CPU:0
// CHECK: b: (dtf.constant): /job:localhost/replica:0/task:0/device:CPU:0
// CHECK: product: (dtf.matmul): /job:localhost/replica:0/task:0/device:CPU:0
// CHECK{LITERAL}: product = [[22, 28], [49, 64]]

func.func @main() -> tensor<2x2xf32> {
  %a = dtf.constant on "/cpu:0" dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %b = dtf.constant on "/cpu:0" dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>
  %product = dtf.matmul %a, %b : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  return %product : tensor<2x2xf32>
}
