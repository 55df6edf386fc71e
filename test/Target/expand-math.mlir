// RUN: dtf-opt %s --dtf-expand-math | FileCheck %s

// CHECK-LABEL: @polynomial
// CHECK-NOT: math.exp
// CHECK: math.fma
func.func @polynomial(%x: vector<8xf32>) -> vector<8xf32> {
  %y = math.exp %x : vector<8xf32>
  return %y : vector<8xf32>
}

// CHECK-LABEL: @library
// CHECK: call @[[LOG1P:math.log1p.2xf64]](
func.func @library(%x: vector<2xf64>) -> vector<2xf64> {
  %y = math.log1p %x : vector<2xf64>
  return %y : vector<2xf64>
}

// A vector with a huge angle in any lane goes to the library after all.
// CHECK-LABEL: @fallback
// CHECK: %[[HUGE:.+]] = vector.reduction <or>
// CHECK: scf.if %[[HUGE]]
// CHECK-NEXT: call @[[SIN:math.sin.8xf32]](
func.func @fallback(%x: vector<8xf32>) -> vector<8xf32> {
  %y = math.sin %x : vector<8xf32>
  return %y : vector<8xf32>
}

// The calls for each lane are written once, in functions that all kernels share.
// CHECK: func.func private @[[LOG1P]](
// CHECK-COUNT-2: call @log1p(
// CHECK: func.func private @[[SIN]](
// CHECK-NEXT: math.sin
