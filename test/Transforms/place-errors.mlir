// RUN: dtf-opt %s --dtf-place --split-input-file --verify-diagnostics

// One run reports every fault, and ops with the same one together.
func.func @absent(%x: tensor<f32>) {
  // expected-error @+4 {{cannot place 'a' on /device:GPU:7: there is no such device}}
  // expected-note @+3 {{and for 1 more}}
  // expected-note @+2 {{the devices are /job:localhost/replica:0/task:0/device:CPU:0}}
  // expected-note @+1 {{pass --allow-soft-placement}}
  %a = dtf.neg %x on "/gpu:7" : tensor<f32>
  %b = dtf.neg %x on "/gpu:7" : tensor<f32> // expected-note {{the same goes for 'b'}}
  %c = dtf.neg %x on "/gpu:7" : tensor<f32> // expected-note {{the same goes for 'c'}}
  %d = dtf.neg %x on "/gpu:7" : tensor<f32> // expected-note {{the same goes for 'd'}}
  %e = dtf.neg %x on "/gpu:7" : tensor<f32> // expected-note {{the same goes for 'e'}}
  %f = dtf.neg %x on "/gpu:7" : tensor<f32>
  // expected-error @+3 {{cannot place 'g' on /job:ps}}
  // expected-note @+2 {{the devices are}}
  // expected-note @+1 {{--remap-device=/job:ps=/job:localhost/task:0}}
  %g = dtf.neg %x on "/job:ps" : tensor<f32>
  return
}

// -----

// A conflict shows both requests, and the chain between them.
func.func @conflict(%x: tensor<f32>) {
  %v = dtf.variable "v" on "/job:ps" : tensor<f32> // expected-note {{the other request is here}}
  %set = dtf.assign %v, %x with "g" : tensor<f32>
  // expected-error @+4 {{'y' asks for /job:worker, but must share a device with 'v', which asks for /job:ps}}
  // expected-note @+3 {{'y' and 'set' are in the group 'g'}}
  // expected-note @+2 {{'set' uses the resource 'v'}}
  // expected-note @+1 {{drop one of the requests, or pass --remap-device=/job:worker=/job:ps}}
  %y = dtf.neg %x on "/job:worker" with "g" : tensor<f32>
  return
}

// -----

// A node that the run does not need constrains others, but is never at fault itself.
func.func @unused(%x: tensor<f32>) {
  dtf.origin {
    dtf.node "idle" is "Neg" on "/job:nowhere" unused
    dtf.node "anchor" is "VariableV2" on "/cpu:3" unused
    // expected-error @+5 {{cannot place 'y' on /device:CPU:3}}
    // expected-note @+4 {{'y' is colocated with 'anchor'}}
    // expected-note @+3 {{'anchor' asks for /device:CPU:3}}
    // expected-note @+2 {{the devices are}}
    // expected-note @+1 {{pass}}
    dtf.node "y" is "Neg" colocated ["anchor"]
  }
  %0 = dtf.neg %x with "y" : tensor<f32>
  return
}

// -----

module attributes {dtf.cluster = #dtf.cluster<<"gpu:0", gpus = 1>>} {
  func.func @strings() {
    // expected-error @+3 {{cannot place 'text' on /device:GPU:0: strings live only on CPUs}}
    // expected-note @+2 {{the devices are}}
    // expected-note @+1 {{pass}}
    %text = dtf.constant on "/gpu:0" dense<"a"> : tensor<!dtf.string>
    return
  }
}

// -----

// expected-error @+1 {{an entry takes ranked tensors, and returns those and tokens, but 'unranked' has 'tensor<*xf32>'}}
func.func @unranked(%x: tensor<*xf32>) {
  return
}

// -----

// expected-error @+1 {{an entry has one block}}
func.func @blocks() {
  return
^bb1:
  return
}

// -----

func.func @recursive() {
  // expected-error @+1 {{cannot place 'func.call', which is recursive or lacks a body}}
  call @recursive() : () -> ()
  return
}

// -----

// expected-error @+1 {{'main' has a device, as a partition does, but no dtf.caller}}
func.func @main() attributes {dtf.device = #dtf.device<"/job:a/replica:0/task:0/cpu:0">} {
  return
}
