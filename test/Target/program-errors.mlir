// Entries that were partitioned by hand, and cannot become instructions.
// RUN: not dtf-compile %s --entry=homeless -o %t 2>&1 | FileCheck %s --check-prefix=HOMELESS
// RUN: not dtf-compile %s --entry=foreign -o %t 2>&1 | FileCheck %s --check-prefix=FOREIGN
// RUN: not dtf-compile %s --entry=unlowered -o %t 2>&1 | FileCheck %s --check-prefix=UNLOWERED
// RUN: not dtf-compile %s --entry=misplaced -o %t 2>&1 | FileCheck %s --check-prefix=MISPLACED

#cpu = #dtf.device<"/job:localhost/replica:0/task:0/cpu:0">

// HOMELESS: error: 'nowhere' is not a partition
func.func @homeless() attributes {dtf.caller = #cpu, dtf.device = #cpu, dtf.partitions = [@nowhere]} {
  return
}
func.func private @nowhere() {
  return
}

// FOREIGN: error: ops are placed on {{.+}}TPU:0, but dtf compiles only for CPUs and GPUs
func.func @foreign() attributes {dtf.caller = #cpu, dtf.device = #cpu, dtf.partitions = [@tpu]} {
  return
}
func.func private @tpu() attributes {dtf.device = #dtf.device<"/job:localhost/replica:0/task:0/device:TPU:0">} {
  return
}

// UNLOWERED: error: 'dtf.task_index' has not been lowered
func.func @unlowered() -> tensor<i64> attributes {dtf.caller = #cpu, dtf.device = #cpu} {
  %index = dtf.task_index
  return %index : tensor<i64>
}

// MISPLACED: error: 'dtf.unique' has not been lowered
func.func @misplaced(%x: tensor<4xi64>) -> tensor<4xi64> attributes {dtf.caller = #cpu, dtf.device = #cpu} {
  %y:2 = dtf.unique %x {dtfgpu.offload = {}} : (tensor<4xi64>) -> (tensor<?xi64>, tensor<4xi64>)
  return %y#1 : tensor<4xi64>
}
