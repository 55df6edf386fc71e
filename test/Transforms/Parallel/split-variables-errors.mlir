// RUN: %cluster %t.json worker=3
// RUN: dtf-opt %s --split-input-file --verify-diagnostics --dtf-split-variables="rows=w cluster=%t.json" -o /dev/null
// RUN: echo 'func.func @f(%%a: tensor<2x2xf32>) -> tensor<2x2xf32> { %%y = dtf.matmul %%a, %%a : tensor<2x2xf32> loc("y") return %%y : tensor<2x2xf32> }' > %t
// RUN: not dtf-opt %t --dtf-split-variables="rows=y" 2>&1 | FileCheck %s --check-prefix=ALONE
// RUN: not dtf-opt %t --dtf-split-variables="rows=y cluster=%t.json" 2>&1 | FileCheck %s --check-prefix=FEW
// RUN: dtf-opt %t --dtf-split-variables="rows=y1 cluster=%t.json" 2>&1 | FileCheck %s --check-prefix=IDLE
// RUN: not dtf-opt %t --dtf-split-variables="rows=[z-a]" 2>&1 | FileCheck %s --check-prefix=GLOB
// RUN: not dtf-opt %t --dtf-partition-pipeline --dtf-split-variables="above=1" 2>&1 | FileCheck %s --check-prefix=LATE

// ALONE: splitting rows or columns needs a cluster whose workers have several devices
// FEW: cannot split the 2 rows of 'y' over 3 devices
// IDLE: remark: no variable, constant or matmul is called 'y1', so it splits nothing; did you mean 'y'?
// GLOB: split-rows: '[z-a]' is not a valid glob
// LATE: variables are split before dtf-partition

func.func @unlike() {
  %w = dtf.variable "w" : tensor<6xf32>
  %slot = dtf.variable "slot" : tensor<6xf32>
  // expected-error @+2 {{this update's variables must be split alike, but 'slot'}}
  // expected-note @+1 {{name the variable and its slots in the same --split flag}}
  %new:2, %t = dtf.update %w, %slot : tensor<6xf32>, tensor<6xf32> {
  ^bb0(%a: tensor<6xf32>, %b: tensor<6xf32>):
    dtf.yield %b, %a : tensor<6xf32>, tensor<6xf32>
  }
  return
}

// -----

func.func @synchronous(%replicas: tensor<2xi64>) {
  %w = dtf.variable "w" : tensor<6xf32>
  %m = dtf.meeting "m" : !dtf.meeting
  // expected-error @+2 {{since 'dtf.claim' needs it whole}}
  // expected-note @+1 {{--replicas trains synchronously too, and works with split variables}}
  %won, %t = dtf.claim %m of %replicas for(%w : !dtf.variable<tensor<6xf32>>) : tensor<2xi64>
  return
}
