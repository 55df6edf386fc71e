// RUN: dtf-opt %s --dtf-partition-pipeline=replica-setter=round-robin | FileCheck %s
// RUN: dtf-opt %s --dtf-partition-pipeline --dtf-lowering-pipeline | FileCheck %s --check-prefix=FUSED

!i = tensor<i64>
!numbers = !dtf.dataset<!i>
!iterator = !dtf.iterator<!i>

module attributes {dtf.cluster = #dtf.cluster<<"worker:0">, <"ps:0">>} {
  // The replica setter leaves an iterator with its worker, and the stages go there whatever they ask
  // for. What a function captures travels to it, and the step waits for the start.
  // CHECK-LABEL: func.func @main
  // CHECK: %[[SCALE:.+]], %{{.+}} = dtf.recv from "/job:ps
  // CHECK: = dtf.data.map
  // CHECK:   dtf.mul %{{.+}}, %[[SCALE]] : tensor<i64>
  // CHECK: %[[STARTED:.+]] = dtf.data.start
  // CHECK: dtf.data.next %{{.+}} after(%[[STARTED]])
  // CHECK-LABEL: func.func private @main_ps0_cpu0
  // CHECK-NOT: = dtf.data

  // A function's ops become one kernel.
  // FUSED: = dtf.data.map
  // FUSED-NEXT: ^bb0
  // FUSED-NEXT: dtf.launch
  // FUSED-NEXT: dtf.yield
  func.func @main() -> !i {
    %variable = dtf.variable "scale" : !i
    %scale, %read = dtf.read %variable : !i
    %all = dtf.data.range to 9 on "/job:ps"
    %scaled = dtf.data.map %all : !numbers {
    ^bb0(%n: !i):
      %product = dtf.mul %n, %scale on "/job:ps" : !i
      %sum = dtf.add %product, %n : !i
      dtf.yield %sum : !i
    }
    %input = dtf.data.iterator "input" : !iterator
    dtf.data.start %input, %scaled : !iterator, !numbers
    %x, %taken = dtf.data.next %input : !iterator
    return %x : !i
  }
}
