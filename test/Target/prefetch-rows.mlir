// RUN: dtf-opt %s --split-input-file --dtf-lowering-pipeline \
// RUN:   | dtf-opt --split-input-file --pass-pipeline='builtin.module(builtin.module(func.func(dtf-tile-and-vectorize),dtf-expand-math,func.func(dtf-prefetch-rows)))' \
// RUN:   | FileCheck %s --implicit-check-not=memref.prefetch

// The pass that takes the exponentials has time to fetch the next row of the input and of the output.
// CHECK-LABEL: func.func @long_rows
// CHECK: func.func @kernel{{.*}}(%[[X:.+]]: memref<?xf32>, %[[Y:.+]]: memref<?xf32>, %{{.+}}: memref<?xi64>
// CHECK: scf.for
// CHECK:   arith.minui
// CHECK:   vector.reduction <maximumf>
// CHECK:   scf.for
// CHECK-COUNT-2: memref.prefetch %[[Y]]
// CHECK-COUNT-2: memref.prefetch %[[X]]
// CHECK:     math.fma
// CHECK:   vector.reduction <add>
func.func @long_rows(%x: tensor<?x2048xf32>) -> tensor<?x2048xf32> {
  %y = dtf.softmax %x : tensor<?x2048xf32>
  return %y : tensor<?x2048xf32>
}

// -----

// Short rows are left to the hardware.
// CHECK-LABEL: func.func @short_rows
func.func @short_rows(%x: tensor<?x128xf32>) -> tensor<?x128xf32> {
  %y = dtf.softmax %x : tensor<?x128xf32>
  return %y : tensor<?x128xf32>
}
