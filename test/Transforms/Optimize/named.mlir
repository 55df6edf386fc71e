// The tensor that --batch-axis names is still there when the batch is divided.
// RUN: dtf-opt %s --dtf-partition-pipeline | FileCheck %s --check-prefix=FREE
// RUN: dtf-run %s --micro-batches=2 --batch-axis=batch=1 '--feed=x=[[1,2],[3,4]]' | FileCheck %s

// FREE-NOT: = dtf.transpose
// FREE: return %arg0
// CHECK{LITERAL}: back = [[1, 2], [3, 4]]
func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %batch = dtf.transpose %x axes [1, 0] : tensor<2x2xf32>
  %back = dtf.transpose %batch axes [1, 0] : tensor<2x2xf32>
  return %back : tensor<2x2xf32>
}
