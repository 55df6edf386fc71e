// RUN: not dtf-compile %s --gpus=1 --explain 2>&1 | FileCheck %s --check-prefix=HARD
// RUN: dtf-compile %s --gpus=1 --allow-soft-placement -o %t.dtfb --explain=product --explain=free \
// RUN:   --explain=rows --explain=distinct 2>&1 | FileCheck %s

// An op without a kernel leaves a GPU that it asked for only under soft placement, and says so.
// HARD: cannot place 'product' on /device:GPU:0: only CPUs multiply matrices of integers
// HARD: cannot place 'distinct' on /device:GPU:0: it has no GPU kernel
// CHECK: moved 'product' from /device:GPU:0 to {{.+}}CPU:0
// CHECK-DAG: 'free' (dtf.matmul) is on {{.+}}CPU:0
// CHECK-DAG: 'rows' (dtf.unique) is on {{.+}}GPU:0
!m = tensor<2x2xi32>
func.func @main(%x: !m, %picks: tensor<4xi32>, %reals: tensor<4xf32>) -> (!m, tensor<?xi32>, tensor<?xf32>) {
  %product = dtf.matmul %x, %x on "/gpu:0" : !m
  %free = dtf.matmul %product, %x : !m
  %rows, %where = dtf.unique %picks on "/gpu:0" : (tensor<4xi32>) -> (tensor<?xi32>, tensor<4xi64>) loc("rows")
  %distinct, %at = dtf.unique %reals on "/gpu:0" : (tensor<4xf32>) -> (tensor<?xf32>, tensor<4xi64>) loc("distinct")
  return %free, %rows, %distinct : !m, tensor<?xi32>, tensor<?xf32>
}
