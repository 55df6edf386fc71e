// RUN: dtf-opt %s --split-input-file --verify-diagnostics

func.func @bad(%s: tensor<f32>) {
  // expected-error @+1 {{/job:ps/tsak:0}}
  dtf.neg %s on "/job:ps/tsak:0" : tensor<f32>
  return
}

// -----

func.func @bad(%s: tensor<f32>) {
  // expected-error @+1 {{expected 2 operand types and one result type}}
  dtf.add %s, %s : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @bad(%v: tensor<2xf32>, %m: tensor<2x3xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{cannot broadcast 'tensor<2xf32>' against 'tensor<2x3xf32>'}}
  dtf.add %v, %m : (tensor<2xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @bad() {
  // expected-error @+1 {{needs a dense<...> value}}
  dtf.constant sparse<[[0]], [1.0]> : tensor<2xf32>
  return
}

// -----

func.func @bad(%v: tensor<2xf32>) {
  // expected-error @+1 {{cannot turn 'tensor<2xf32>' into 'tensor<f32>'}}
  dtf.identity %v : (tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @bad(%v: tensor<2xf32>) {
  // expected-error @+1 {{axis 1 is out of range for rank 1}}
  dtf.dim %v axis 1 : tensor<2xf32>
  return
}

// -----

func.func @bad() {
  // expected-error @+1 {{needs a size for each of the 1 open dimensions}}
  dtf.iota : tensor<?xf32>
  return
}

// -----

func.func @bad(%m: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot turn the 6 elements}}
  dtf.reshape %m : (tensor<2x3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @bad(%v: tensor<2xf32>) {
  // expected-error @+1 {{cannot broadcast 'tensor<2xf32>' to}}
  dtf.broadcast %v : (tensor<2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @bad(%m: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot sum}}
  dtf.sum_to %m : (tensor<2x3xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @bad(%v: tensor<2xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{cannot squeeze axis 0}}
  dtf.squeeze %v axes [0] : (tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @bad(%m: tensor<2x3xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{with 1 axes}}
  dtf.transpose %m axes [0] : tensor<2x3xf32>
  return
}

// -----

func.func @bad(%m: tensor<2x3xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{axis 0 is given twice}}
  dtf.transpose %m axes [0, 0] : tensor<2x3xf32>
  return
}

// -----

func.func @bad() {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{there is nothing to join}}
  dtf.pack axis 0 : () -> tensor<2xf32>
  return
}

// -----

func.func @bad(%v: tensor<2xf32>, %m: tensor<2x3xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{cannot join 'tensor<2xf32>' and 'tensor<2x3xf32>'}}
  dtf.concat %v, %m axis 0 : (tensor<2xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @bad(%v: tensor<2xf32>) {
  // expected-error @+1 {{needs 1 starts and steps, but has 0 and 1}}
  dtf.slice %v from() steps [1] : tensor<2xf32>
  return
}

// -----

func.func @bad(%v: tensor<2xf32>, %n: tensor<i64>) {
  // expected-error @+1 {{cannot have a step of 0}}
  dtf.slice %v from(%n) steps [0] : tensor<2xf32>
  return
}

// -----

func.func @bad(%m: tensor<2x3xf32>, %n: tensor<i64>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{do not share 1 batch dimensions}}
  dtf.gather %m[%n] axis 1 batch_dims 1 : (tensor<2x3xf32>, tensor<i64>) -> tensor<2xf32>
  return
}

// -----

func.func @bad(%m: tensor<2x3xf32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{cannot multiply 'tensor<2x3xf32>' by 'tensor<2x3xf32>'}}
  dtf.matmul %m, %m : tensor<2x3xf32>
  return
}

// -----

func.func @bad(%p: tensor<i1>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{cannot take the sum of bools}}
  dtf.reduce sum %p axes [] : tensor<i1>
  return
}

// -----

func.func @bad(%s: tensor<f32>) {
  // expected-error @+2 {{failed to infer returned types}}
  // expected-error @+1 {{a scalar has no axis}}
  dtf.softmax %s : tensor<f32>
  return
}

// -----

func.func @bad(%s: tensor<f32>) {
  %w = dtf.variable "w" : tensor<2xf32> // expected-note {{the variable is declared here}}
  // expected-error @+1 {{gives 'tensor<f32>' to a variable that holds 'tensor<2xf32>'}}
  dtf.assign %w, %s : tensor<2xf32>, tensor<f32>
  return
}

// -----

func.func @bad(%v: tensor<2xf32>) {
  %w = dtf.variable "w" : tensor<2xf32>
  // expected-error @+1 {{for each an argument and a result}}
  dtf.update %w : tensor<2xf32> {
    dtf.yield %v : tensor<2xf32>
  }
  return
}

// -----

func.func @bad() {
  %w = dtf.variable "w" : tensor<2xf32>
  %u = dtf.variable "u" : tensor<f32>
  // expected-error @+1 {{together}}
  dtf.update %w, %u : tensor<2xf32>, tensor<f32> {
  ^bb0(%a: tensor<2xf32>, %b: tensor<f32>):
    dtf.yield %a, %b : tensor<2xf32>, tensor<f32>
  }
  return
}

// -----

func.func @bad() {
  %w = dtf.variable "w" : tensor<2xf32>
  dtf.update %w : tensor<2xf32> {
  ^bb0(%a: tensor<2xf32>):
    // expected-error @+1 {{is not elementwise}}
    %b = dtf.softmax %a : tensor<2xf32>
    dtf.yield %b : tensor<2xf32>
  }
  return
}

// -----

func.func @bad() {
  %w = dtf.variable "w" : tensor<2xf32>
  dtf.update %w : tensor<2xf32> {
  ^bb0(%a: tensor<2xf32>):
    // expected-error @+1 {{cannot move the elements}}
    %b = dtf.transpose %a axes [0] : tensor<2xf32>
    dtf.yield %b : tensor<2xf32>
  }
  return
}

// -----

func.func @bad(%s: tensor<f32>, %p: tensor<i1>) {
  dtf.if %p : (tensor<f32>) {
    // expected-error @+1 {{gives 0 values for 1 results}}
    dtf.yield
  } else {
    dtf.yield %s : tensor<f32>
  }
  return
}

// -----

func.func @bad(%s: tensor<f32>, %v: tensor<2xf32>, %p: tensor<i1>) {
  dtf.while(%s) : (tensor<f32>) -> () {
  ^bb0(%a: tensor<f32>):
    dtf.condition(%p)
  } do {
    // expected-error @+1 {{gives 'tensor<2xf32>' for loop value 0, which is 'tensor<f32>'}}
    dtf.yield %v : tensor<2xf32>
  }
  return
}

// -----

func.func @bad() {
  // expected-error @+1 {{region 0 must end in 'dtf.condition'}}
  dtf.while() : () -> () {
    dtf.yield
  } do {
    dtf.yield
  }
  return
}

// -----

func.func @bad(%p: tensor<i1>) {
  // expected-error @+1 {{region 1 must end in 'dtf.yield'}}
  dtf.while() : () -> () {
    dtf.condition(%p)
  } do {
    dtf.condition(%p)
  }
  return
}

// -----

func.func @bad(%s: tensor<f32>, %p: tensor<i1>) {
  // expected-error @+1 {{but its body takes ()}}
  dtf.while() : () -> tensor<f32> {
    dtf.condition(%p) %s : tensor<f32>
  } do {
    dtf.yield
  }
  return
}

// -----

func.func @bad() {
  // expected-error @+1 {{but yields ()}}
  dtf.scope : (tensor<f32>) {
  }
  return
}

// -----

func.func @bad() {
  // expected-error @+1 {{which does not exist}}
  dtf.launch @kernels::@gone() dims [] loops [] shapes [] cost 1 : () -> ()
  return
}

// -----

func.func @bad() {
  // expected-error @+1 {{has sizes that do not fit its 0 steps}}
  dtf.launch @bad() dims [] loops [0] shapes [] cost 1 : () -> ()
  return
}

// -----

func.func @bad() {
  // expected-error @+1 {{cannot write a result over input 0 of 0}}
  dtf.launch @bad() dims [] loops [] shapes [] cost 1 overwrites [0] : () -> ()
  return
}

// -----

// expected-error @+1 {{'dtf.device' must be a #dtf.device}}
func.func private @bad() attributes {dtf.device = "/cpu:0"}

// -----

// expected-error @+1 {{must be a complete #dtf.device}}
func.func private @bad() attributes {dtf.caller = #dtf.device<"/cpu:0">}

// -----

// expected-error @+1 {{must be a string}}
func.func private @bad() attributes {dtf.group = 1}

// -----

// expected-error @+1 {{must be a #dtf.cluster}}
func.func private @bad() attributes {dtf.cluster = 1}

// -----

// expected-error @+1 {{must be a list of #dtf.rule}}
func.func private @bad() attributes {dtf.rules = [1]}

// -----

// expected-error @+1 {{must be an array of i64}}
func.func private @bad() attributes {dtf.arena_offsets = 1}

// -----

// expected-error @+1 {{must be a list of this module's functions}}
func.func private @bad() attributes {dtf.partitions = [@gone]}

// -----

// expected-error @+1 {{unknown attribute 'dtf.colour'}}
func.func private @bad() attributes {dtf.colour}

// -----

// expected-error @+1 {{task ps:0 is listed twice}}
func.func private @bad() attributes {dtf.cluster = #dtf.cluster<<"ps:0">, <"ps:0">>}

// -----

// expected-error @+1 {{is not a valid glob}}
func.func private @bad() attributes {dtf.rules = [#dtf.rule<name "[" on "/cpu:0">]}

// -----

// expected-error @+1 {{cannot have 0 CPUs}}
func.func private @bad() attributes {task = #dtf.task<"ps:0", cpus = 0>}

// -----

// expected-error @+1 {{is not a task}}
func.func private @bad() attributes {task = #dtf.task<"ps">}

// -----

// expected-error @+1 {{'dtf.name' must be a string, but is 3}}
func.func private @bad(tensor<f32> {dtf.name = 3})

// -----

// expected-error @+1 {{an argument or a result can have a 'dtf.name', but no 'dtf.device'}}
func.func private @bad() -> (tensor<f32> {dtf.device = #dtf.device<"/cpu:0">})

// -----

func.func @bad(%list: tensor<?x!dtf.box<tensor<3xf32>>>) {
  // expected-error @+1 {{cannot stack a list of 'tensor<3xf32>' into 'tensor<?x4xf32>'}}
  dtf.stack %list : (tensor<?x!dtf.box<tensor<3xf32>>>) -> tensor<?x4xf32>
  return
}

// -----

func.func @bad(%m: tensor<2x?xf32>) {
  // expected-error @+1 {{cannot put 'tensor<?xf32>' into a list of 'tensor<3xf32>'}}
  dtf.unstack %m : (tensor<2x?xf32>) -> tensor<?x!dtf.box<tensor<3xf32>>>
  return
}

// -----

// A loop looks at its condition before that has been verified.
func.func @bad() {
  // expected-error @+1 {{region 0 must end in 'dtf.condition'}}
  dtf.while() : () -> () {
    "dtf.condition"() : () -> ()
  } do {
    dtf.yield
  }
  return
}

// -----

func.func @bad(%key: tensor<3xi64>) {
  // expected-error @+1 {{has a key, so it takes no seed and no stream}}
  %x, %done = dtf.random_uniform key %key seed 1 : tensor<2xf32>
  return
}

// -----

func.func @bad(%x: tensor<2xf32>) {
  // expected-error @+1 {{have same element width}}
  %y = dtf.bitcast %x : (tensor<2xf32>) -> tensor<2xi64>
  return
}

// -----

func.func @bad(%x: tensor<2xf32>) {
  // expected-error @+1 {{must be matrices of f32 or f64}}
  %y = dtf.cholesky %x : tensor<2xf32>
  return
}

// -----

func.func @bad(%key: tensor<3xi64>, %n: tensor<i64>) {
  // expected-error @+1 {{needs scalars for its part, but has 'tensor<3xi64>'}}
  %x:2 = "dtf.random_uniform"(%key, %n) <{operandSegmentSizes = array<i32: 0, 2, 0>}>
      : (tensor<3xi64>, tensor<i64>) -> (tensor<2xf32>, !dtf.token)
  return
}
