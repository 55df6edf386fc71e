// RUN: %cluster %t.json worker=2
// RUN: dtf-opt %s --dtf-split-variables="columns=wide rows=table,small cluster=%t.json" | FileCheck %s

!wide = tensor<64x256xf32>

// A part of a parameter names its own bytes of the file, which is never read.
// CHECK-LABEL: func @columns
// CHECK-NOT: 64x256
// CHECK: %[[LEFT:.*]] = dtf.constant #dtf.parameter<{{.*}}runs = 64, stride = 1024> : tensor<64x128xf32>
// CHECK: %[[RIGHT:.*]] = dtf.constant #dtf.parameter<{{.*}}start = 512, runs = 64, stride = 1024> : tensor<64x128xf32>
// CHECK: dtf.matmul %{{.*}}, %[[LEFT]] on "/job:worker/replica:0/task:0
// CHECK: dtf.matmul %{{.*}}, %[[RIGHT]] on "/job:worker/replica:0/task:1
func.func @columns(%x: tensor<1x64xf32>) -> tensor<1x256xf32> {
  %w = dtf.constant #dtf.parameter<"absent", offset = 8, size = 65536, hash = "0123456789abcdef0123456789abcdef"> : !wide loc("wide")
  %y = dtf.matmul %x, %w : (tensor<1x64xf32>, !wide) -> tensor<1x256xf32>
  return %y : tensor<1x256xf32>
}

// Each part of a table is asked only for its own rows.
// CHECK-LABEL: func @rows
// CHECK-NOT: 64x256
// CHECK: %[[TOP:.*]] = dtf.constant #dtf.parameter<{{.*}} : tensor<32x256xf32>
// CHECK: %[[BOTTOM:.*]] = dtf.constant #dtf.parameter<{{.*}}start = 32768> : tensor<32x256xf32>
// CHECK: dtf.gather %[[TOP]]{{.*}}task:0
// CHECK: dtf.gather %[[BOTTOM]]{{.*}}task:1
func.func @rows(%ids: tensor<3xi64>) -> tensor<3x256xf32> {
  %w = dtf.constant #dtf.parameter<"absent", offset = 8, size = 65536, hash = "0123456789abcdef0123456789abcdef"> : !wide loc("table")
  %y = dtf.gather %w[%ids] axis 0 : (!wide, tensor<3xi64>) -> tensor<3x256xf32>
  return %y : tensor<3x256xf32>
}

// An op that needs all of it gets the constant itself.
// CHECK-LABEL: func @whole
// CHECK: %[[ALL:.*]] = dtf.constant dense<[1.0{{.*}} : tensor<4xf32>
// CHECK-NOT: dtf.concat
// CHECK: return %[[ALL]]
func.func @whole() -> tensor<4xf32> {
  %w = dtf.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32> loc("small")
  return %w : tensor<4xf32>
}
