// RUN: dtf-opt %s --dtf-place --dtf-insert-send-recv --dtf-partition | FileCheck %s
// RUN: dtf-opt %s --dtf-partition-pipeline | dtf-opt --dtf-partition-pipeline | FileCheck %s
// RUN: not dtf-opt %s --dtf-place --dtf-partition 2>&1 | FileCheck %s --check-prefix=EARLY

// EARLY: error: dtf-partition needs dtf-insert-send-recv first: 'dtf.neg' does not keep to one device

// CHECK: func.func @main({{.+}}dtf.device = #dtf.device<"/job:worker/{{.+}}dtf.partitions = [@main_ps0_cpu1]
// CHECK: dtf.send
// CHECK-NEXT: %[[Y:.+]], %{{.+}} = dtf.recv
// CHECK-NEXT: return %[[Y]]
// CHECK: func.func private @main_ps0_cpu1() {{.+}}"/job:ps/replica:0/task:0/device:CPU:1"
// CHECK-NEXT: dtf.recv
// CHECK-NEXT: dtf.neg %{{[a-z0-9]+}} :
// CHECK-NEXT: dtf.send
// CHECK-NOT: func.func
module attributes {dtf.cluster = #dtf.cluster<<"idle:0">, <"ps:0", cpus = 2>, <"worker:0">>} {
  func.func @main(%x: tensor<f32>) -> tensor<f32> {
    %y = dtf.neg %x on "/job:ps/cpu:1" : tensor<f32>
    return %y : tensor<f32>
  }
}
