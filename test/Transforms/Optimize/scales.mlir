// RUN: dtf-opt %s --dtf-optimize | FileCheck %s
// RUN: dtf-opt %s --dtf-optimize --dtf-fuse-epilogues | FileCheck %s --check-prefix=FUSED

!m = tensor<2x2xf32>
!v = tensor<2xf32>
!image = tensor<?x4x4x2xf32>
!filter = tensor<1x1x2x2xf32>

// A bias and a batch norm become scaled weights and one bias, which the epilogue takes.
// CHECK-LABEL: @batch_norm
// CHECK: %[[W:.+]] = dtf.constant #dtf.parameter
// CHECK: %[[SCALE:.+]] = dtf.constant {{.*}}dense<[1.500000e+00, -1.000000e+00]>
// CHECK: %[[SCALED:.+]] = dtf.mul %[[W]], %[[SCALE]] with "[[NODE:.+]]" :
// CHECK: %[[CONV:.+]] = dtf.conv %arg0, %[[SCALED]] with "[[NODE]]" :
// CHECK: %[[BIAS:.+]] = dtf.constant dense<[-3.000000e+00, 4.000000e+00]>
// CHECK: %[[SUM:.+]] = dtf.add %[[CONV]], %[[BIAS]]
// CHECK: return %[[SUM]]
// FUSED-LABEL: @batch_norm
// FUSED: dtf.fused_conv %arg0, %{{[^ ]+}} plus
func.func @batch_norm(%x: !image) -> !image {
  %w = dtf.constant #dtf.parameter<"absent", offset = 0, size = 16, hash = "0123456789abcdef0123456789abcdef"> : !filter
  %bias = dtf.constant dense<[1.0, 2.0]> : !v
  %mean = dtf.constant dense<[3.0, 6.0]> : !v
  %variance = dtf.constant dense<[4.0, 16.0]> : !v
  %gamma = dtf.constant dense<[3.0, -4.0]> : !v
  %conv = dtf.conv %x, %w : (!image, !filter) -> !image
  %biased = dtf.add %bias, %conv : (!v, !image) -> !image
  %centered = dtf.sub %biased, %mean : (!image, !v) -> !image
  %deviation = dtf.sqrt %variance : !v
  %normal = dtf.div %centered, %deviation : (!image, !v) -> !image
  %result = dtf.mul %normal, %gamma : (!image, !v) -> !image
  return %result : !image
}

// The columns of transposed weights are their rows.
// CHECK-LABEL: @transposed
// CHECK: %[[SCALED:.+]] = dtf.mul {{.+}} (tensor<2x2xf32>, tensor<2x1xf32>)
// CHECK: %[[P:.+]] = dtf.matmul %arg0, %[[SCALED]] transposed
// CHECK: return %[[P]]
func.func @transposed(%x: !m) -> !m {
  %w = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !m
  %s = dtf.constant dense<[0.125, 8.0]> : !v
  %p = dtf.matmul %x, %w transposed : !m
  %scaled = dtf.mul %p, %s : (!m, !v) -> !m
  return %scaled : !m
}

// Weights that are fed stay as they are, but the steps still merge into an epilogue.
// CHECK-LABEL: @fed_weights
// FUSED-LABEL: @fed_weights
// FUSED-DAG: %[[SCALE:.+]] = dtf.constant dense<[2.000000e+00, 0.000000e+00]>
// FUSED-DAG: %[[BIAS:.+]] = dtf.constant dense<[6.000000e+00, 0.000000e+00]>
// FUSED: dtf.fused_matmul %arg0, %arg1 times %[[SCALE]] plus %[[BIAS]]
func.func @fed_weights(%x: !m, %w: !m) -> !m {
  %b = dtf.constant dense<[3.0, 4.0]> : !v
  %s = dtf.constant dense<[2.0, 0.0]> : !v
  %p = dtf.matmul %x, %w : !m
  %biased = dtf.add %p, %b : (!m, !v) -> !m
  %scaled = dtf.mul %biased, %s : (!m, !v) -> !m
  return %scaled : !m
}
