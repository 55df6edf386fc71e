// RUN: dtf-opt %s --dtf-place="cluster=%S/Inputs/cluster.json allow-soft-placement=true" --verify-diagnostics | FileCheck %s

// Soft placement keeps as much of a request as it can, and reports each move.
func.func @moves(%x: tensor<f32>) {
  // expected-remark @+1 {{moved 'a' from /job:ps/task:1/device:GPU:0 to /job:ps/replica:0/task:1/device:CPU:0: there is no such device}}
  %a = dtf.neg %x on "/job:ps/task:1/gpu:0" : tensor<f32>
  // expected-remark @+1 {{to /job:worker/replica:0/task:1/device:GPU:1}}
  %b = dtf.neg %x on "/job:worker/task:1/gpu:7" : tensor<f32>
  // expected-remark @+1 {{to /job:ps/replica:0/task:0/device:CPU:0}}
  %c = dtf.neg %x on "/job:ps/task:9" : tensor<f32>
  // expected-remark @+1 {{to /job:worker/replica:0/task:0/device:CPU:0}}
  %d = dtf.neg %x on "/job:gone" : tensor<f32>
  // expected-remark @+1 {{to /job:worker/replica:0/task:1/device:CPU:0: only CPUs print}}
  dtf.print "hello" on "/job:worker/task:1/gpu:0"
  // Within a task, the first request of a group wins.
  // CHECK: dtf.exp {{.+}}CPU:1
  // CHECK: dtf.log {{.+}}CPU:1
  %e = dtf.exp %x on "/cpu:1" with "g" : tensor<f32>
  %f = dtf.log %x on "/gpu:0" with "g" : tensor<f32>
  return
}
