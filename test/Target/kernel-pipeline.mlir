// RUN: dtf-opt %s --dtf-lowering-pipeline --dtf-kernel-pipeline=cpu=avx512 | FileCheck %s

// CHECK: dtf.launch @kernels::[[K:@kernel_[0-9a-f]+]]
// CHECK: llvm.func [[K]](%{{.+}}: !llvm.ptr, %{{.+}}: i64, %{{.+}}: i64)
// CHECK:   llvm.call [[K]]_body
// CHECK: llvm.func internal [[K]]_body
// CHECK:   llvm.fneg %{{.+}} : vector<16xf32>
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = dtf.neg %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
