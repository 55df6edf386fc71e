// A box holds a tensor whose rank only the run knows, and a callback needs a script.
// RUN: dtf-opt %s | dtf-opt | FileCheck %s --check-prefix=SYNTAX
// RUN: dtf-run %s --feed=shape=[2,1,2] | FileCheck %s
// RUN: not dtf-run %s --feed=shape=[3] 2>&1 | FileCheck %s --check-prefix=COUNT
// RUN: not dtf-run %s --entry=calls 2>&1 | FileCheck %s --check-prefix=SCRIPT

// SYNTAX: dtf.unbox %{{.*}} pads : tensor<!dtf.box> -> tensor<?x?x?x?xi32>, tensor<?xi64>
// CHECK: {{\[\[\[}}1, 2]],{{[[:space:]]+\[\[}}3, 4]]]
// CHECK: {{\[\[\[\[}}1, 2]],{{[[:space:]]+\[\[}}3, 4]]]]
// COUNT: 4 elements cannot have the shape [3]
func.func @main(%shape: tensor<?xi64>) -> (tensor<!dtf.box>, tensor<?x?x?x?xi32>) {
  %elements = dtf.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  %box = dtf.box %elements as %shape : tensor<4xi32>, tensor<?xi64> -> tensor<!dtf.box>
  %padded, %sizes = dtf.unbox %box pads : tensor<!dtf.box> -> tensor<?x?x?x?xi32>, tensor<?xi64>
  return %box, %padded : tensor<!dtf.box>, tensor<?x?x?x?xi32>
}

// SYNTAX: dtf.callback "pyfunc_0"(%{{.*}}) : (tensor<f32>) ->
// SCRIPT: this task has no script to run the Python function 'pyfunc_0' in
func.func @calls() -> tensor<f32> {
  %one = dtf.constant dense<1.0> : tensor<f32>
  %value, %done = dtf.callback "pyfunc_0"(%one) : (tensor<f32>) -> (tensor<f32>)
  return %value : tensor<f32>
}

// SYNTAX: dtf.callback "source"() : () -> tensor<f32>
// SYNTAX: dtf.callback "sink"(%{{.*}}) : (tensor<f32>) -> ()
func.func @without_inputs_or_results() {
  %value, %made = dtf.callback "source"() : () -> tensor<f32>
  %taken = dtf.callback "sink"(%value) : (tensor<f32>) -> ()
  return
}
