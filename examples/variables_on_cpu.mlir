// Two rules put every variable on the CPU and all else on a GPU, so no op needs to name a device:
//
//   dtf-run examples/variables_on_cpu.mlir --log-device-placement --allow-soft-placement

// RUN: dtf-run %s --allow-soft-placement | FileCheck %s
// CHECK{LITERAL}: y = [[7, 10]]
// RUN: echo '{"worker": [{"gpus": 1}]}' > %t.json
// RUN: dtf-compile %s --cluster=%t.json --entry=main --explain=weights --explain=y \
// RUN:   | FileCheck %s --check-prefix=PLAN
// PLAN: 'weights' (dtf.variable) is on {{.*}}CPU:0
// PLAN: 'y' (dtf.matmul) is on {{.*}}GPU:0

!matrix = tensor<2x2xf32>
!row = tensor<1x2xf32>

module attributes {dtf.rules = [#dtf.rule<kind "variable" on "/cpu:0">, #dtf.rule<on "/gpu:0">]} {
  func.func @init() {
    %weights = dtf.variable "weights" : !matrix
    %start = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !matrix
    dtf.assign %weights, %start : !matrix
    return
  }

  func.func @main() -> !row {
    %weights = dtf.variable "weights" : !matrix
    %w, %read = dtf.read %weights : !matrix
    %x = dtf.constant dense<[[1.0, 2.0]]> : !row
    %y = dtf.matmul %x, %w : (!row, !matrix) -> !row
    return %y : !row
  }
}
