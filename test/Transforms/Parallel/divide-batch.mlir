// DEFINE: %{placed} = dtf-opt %s --dtf-differentiate --dtf-order-effects --dtf-place
// DEFINE: %{tidy} = --canonicalize --cse | sed 's|/replica:0||; s|/device:CPU:0||'
// RUN: %{placed} --dtf-divide-batch="batch-axis=x micro-batches=2" %{tidy} | FileCheck %s --check-prefix=MICRO
// RUN: %{placed} --dtf-divide-batch="batch-axis=x replicas=3 gradient-exchange=ps" %{tidy} | FileCheck %s --check-prefix=PS
// RUN: %{placed} --dtf-divide-batch="batch-axis=x replicas=3 gradient-exchange=all-reduce" %{tidy} | FileCheck %s --check-prefix=ALL

// One micro-batch goes forward and back before the next, and the weights change once.
// MICRO-LABEL: func.func @train
// MICRO-SAME: dtf.steps_in_flight = 1
// MICRO: dtf.matmul {{.+}} -> tensor<4x96xf32>
// MICRO: %[[FIRST:.+]] = dtf.matmul %{{.+}} transposed, {{.+}} -> tensor<64x96xf32>
// MICRO: dtf.matmul {{.+}} -> tensor<4x96xf32>
// MICRO: %[[SECOND:.+]] = dtf.matmul %{{.+}} transposed, {{.+}} -> tensor<64x96xf32>
// MICRO: dtf.add %[[FIRST]], %[[SECOND]]
// MICRO: dtf.update
// MICRO-NOT: dtf.update

// Eight rows are two, three and three. The gradients are added beside the variable.
// PS-LABEL: func.func @train
// PS: dtf.matmul {{.+}} on "/job:worker/task:0" {{.+}} -> tensor<2x96xf32>
// PS: dtf.matmul {{.+}} on "/job:worker/task:1" {{.+}} -> tensor<3x96xf32>
// PS: dtf.matmul {{.+}} on "/job:worker/task:2" {{.+}} -> tensor<3x96xf32>
// PS-COUNT-2: dtf.add {{.+}} on "/job:ps/task:0" : tensor<64x96xf32>
// PS: dtf.update {{.+}} on "/job:ps/task:0"
// PS-NOT: dtf.update

// Each replica adds up a third, and updates its own mirror. The variable is updated too.
// ALL-LABEL: func.func @train
// ALL-DAG: %[[W:.+]] = dtf.variable "w" on "/job:ps/task:0"
// ALL-DAG: %[[MIRROR:.+]] = dtf.variable "dtf/mirrors/2/w" on "/job:worker/task:2"
// ALL-DAG: dtf.version %[[W]]
// ALL-DAG: dtf.read %[[MIRROR]]
// ALL-DAG: dtf.add {{.+}} on "/job:worker/task:0" : tensor<2048xf32>
// ALL-DAG: dtf.add {{.+}} on "/job:worker/task:1" : tensor<2048xf32>
// ALL-DAG: dtf.add {{.+}} on "/job:worker/task:2" : tensor<2048xf32>
// ALL-DAG: dtf.update %[[W]] {{.+}} on "/job:ps/task:0"
// ALL-DAG: dtf.update %[[MIRROR]] {{.+}} on "/job:worker/task:2"
module attributes {dtf.cluster = #dtf.cluster<<"ps:0">, <"worker:0">, <"worker:1">, <"worker:2">>} {
  func.func @train(%x: tensor<8x64xf32> {dtf.name = "x"}) {
    %v = dtf.variable "w" on "/job:ps" : tensor<64x96xf32>
    %w, %t = dtf.read %v : tensor<64x96xf32>
    %y = dtf.matmul %x, %w : (tensor<8x64xf32>, tensor<64x96xf32>) -> tensor<8x96xf32>
    %loss = dtf.tanh %y : tensor<8x96xf32>
    %rate = dtf.constant dense<0.1> : tensor<f32>
    %step = dtf.minimize %loss by sgd(%rate) : tensor<8x96xf32>, tensor<f32>
    return
  }
}
