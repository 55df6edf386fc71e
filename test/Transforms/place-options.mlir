// RUN: dtf-opt %s --dtf-place="cluster=%S/Inputs/cluster.json replica-setter=round-robin" | FileCheck %s --check-prefix=TURNS
// RUN: dtf-opt %s --dtf-place="cluster=%S/Inputs/cluster.json replica-setter=balanced" | FileCheck %s --check-prefix=BYTES
// RUN: echo '{"localhost": [{"cpus": 2}]}' > %t.json
// RUN: dtf-opt %s --dtf-place="cluster=%t.json replica-setter=round-robin clear-devices=true" | FileCheck %s --check-prefix=ALONE
// RUN: dtf-opt %s --dtf-place="cluster=%S/Inputs/cluster.json remap-device=/job:worker/task:1=/job:ps" | FileCheck %s --check-prefix=REMAP
// RUN: echo 'kind variable on /task:1/cpu:0  # and the rest on a GPU' > %t.rules
// RUN: echo 'on /gpu:0' >> %t.rules
// RUN: dtf-opt %s --dtf-place="cluster=%S/Inputs/cluster.json placement-rules=%t.rules" | FileCheck %s --check-prefix=RULES

// A slot follows its variable and takes no turn. A pin wins.
// TURNS: dtf.variable "big" on "/job:ps/replica:0/task:0/
// TURNS: dtf.variable "slot" on "/job:ps/replica:0/task:0/
// TURNS: dtf.variable "small" on "/job:ps/replica:0/task:1/
// TURNS: dtf.variable "pinned" on "/job:worker/replica:0/task:1/
// TURNS: dtf.variable "last" on "/job:ps/replica:0/task:0/
// TURNS: dtf.neg {{.+}} on "/job:worker/replica:0/task:0/device:CPU:0"
// TURNS: dtf.abs {{.+}} on "/job:worker/replica:0/task:0/device:CPU:1"
// BYTES: dtf.variable "small" on "/job:ps/replica:0/task:1/
// BYTES: dtf.variable "last" on "/job:ps/replica:0/task:1/

// With no ps job, nothing moves.
// ALONE-COUNT-5: dtf.variable {{.+}} on "/job:localhost/

// REMAP: dtf.node "pinned" {{.+}} because "it asks for /job:ps/device:CPU:0 after --remap-device
// REMAP: dtf.variable "pinned" on "/job:ps/replica:0/task:0/device:CPU:0"

// A file's rules come before the module's.
// RULES: dtf.variable "big" on "/job:worker/replica:0/task:1/device:CPU:0"
// RULES: dtf.neg {{.+}} on "/job:worker/replica:0/task:1/device:GPU:0"
// RULES: dtf.abs {{.+}} on "/job:worker/replica:0/task:1/device:GPU:0"
module attributes {dtf.rules = [#dtf.rule<name "ruled*" on "/cpu:1">]} {
  func.func @main(%x: tensor<f32>) {
    %big = dtf.variable "big" : tensor<99xf32>
    %slot = dtf.variable "slot" : tensor<99xf32>
    %small = dtf.variable "small" : tensor<f32>
    %pinned = dtf.variable "pinned" on "/job:worker/task:1/cpu:0" : tensor<f32>
    %last = dtf.variable "last" : tensor<f32>
    dtf.update %big, %slot : tensor<99xf32>, tensor<99xf32> {
    ^bb0(%a: tensor<99xf32>, %b: tensor<99xf32>):
      dtf.yield %b, %a : tensor<99xf32>, tensor<99xf32>
    }
    %plain = dtf.neg %x : tensor<f32>
    %ruled_op = dtf.abs %x : tensor<f32>
    return
  }
}
