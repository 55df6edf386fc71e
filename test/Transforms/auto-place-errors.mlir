// RUN: echo '{"worker": [{"memory": "3M"}, {"memory": "3M"}]}' > %t.json
// RUN: dtf-opt %s --dtf-auto-place="cluster=%t.json" --split-input-file --verify-diagnostics

// The pool rounds 4 MiB and its header up to 4.5.
// expected-error-re @+2 {{for 'main', the planner found no placement that fits: the closest is over by 157{{[0-9]+}} bytes (1.5 MiB); raise}}
// expected-note-re @+1 {{needs 471{{[0-9]+}} bytes (4.5 MiB), but has 3145728 bytes (3.0 MiB); its largest tensors are 'table' (4.5 MiB)}}
func.func @main() -> tensor<f32> {
  %table = dtf.variable "table" : tensor<1024x1024xf32> loc("table")
  %rows:2 = dtf.read %table : tensor<1024x1024xf32>
  %total = dtf.reduce sum %rows#0 axes [0, 1] : (tensor<1024x1024xf32>) -> tensor<f32>
  return %total : tensor<f32>
}

// -----

// Each variable fits a task, but the op that saves both does not.
// expected-error @+2 {{no placement that fits}}
// expected-note @+1 {{its largest tensors are}}
func.func @main(%prefix: tensor<!dtf.string>) {
  %a = dtf.variable "a" : tensor<500x1024xf32>
  %b = dtf.variable "b" : tensor<500x1024xf32>
  %x:2 = dtf.read %a : tensor<500x1024xf32>
  %y:2 = dtf.read %b : tensor<500x1024xf32>
  // expected-note @+1 {{this holds all its tensors at once; --restore and --logdir}}
  dtf.save(%x#0, %y#0) as ["a", "b"] parts ["", ""] in %prefix : (tensor<500x1024xf32>, tensor<500x1024xf32>)
  return
}
