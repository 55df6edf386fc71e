// RUN: sed 's,"CPU,"/job:localhost/replica:0/task:0/device:CPU,g' %s | dtf-opt --dtf-verify-plan --verify-diagnostics

#caller = #dtf.device<"CPU:0">

module attributes {dtf.cluster = #dtf.cluster<<"localhost:0", cpus = 2>>} {
  func.func @unplaced() attributes {dtf.caller = #caller, dtf.partitions = [@homeless]} {
    dtf.print "far" on "CPU:2" // expected-error {{CPU:2, which is not in the cluster}}
    return
  }

  func.func private @homeless() {
    dtf.print "where" // expected-error {{'dtf.print' is not placed}}
    return
  }

  func.func @unpaired() attributes {dtf.caller = #caller} {
    dtf.send to "CPU:1" channel 0 on "CPU:0" // expected-error {{channel 0 has no receive}}
    dtf.recv from "CPU:0" channel 1 on "CPU:1" // expected-error {{channel 1 has no send}}
    dtf.send to "CPU:1" channel 2 on "CPU:0" // expected-note {{the other is here}}
    dtf.send to "CPU:1" channel 2 on "CPU:0" // expected-error {{channel 2 has two sends}}
    dtf.recv from "CPU:0" channel 2 on "CPU:1"
    return
  }

  func.func @mismatched(%x: tensor<f32>, %p: tensor<i1>) attributes {dtf.caller = #caller} {
    dtf.send %x to "CPU:1" channel 0 on "CPU:0" : tensor<f32> // expected-note {{sent from here}}
    // expected-error @+1 {{channel 0 is received as 'tensor<i32>', but sent as 'tensor<f32>'}}
    dtf.recv from "CPU:0" channel 0 on "CPU:1" : tensor<i32>
    dtf.send to "CPU:0" channel 1 on "CPU:0" // expected-note {{sent from here}}
    dtf.recv from "CPU:0" channel 1 on "CPU:1" // expected-error {{which is not where its ends are}}
    dtf.if %p on "CPU:0" : () {
      dtf.send to "CPU:1" channel 2 // expected-note {{sent from here}}
    } else {
    }
    dtf.recv from "CPU:0" channel 2 on "CPU:1" // expected-error {{in different branches or loops}}
    return
  }

  // A branch starts only when all that it uses is there, even what the taken side does not need.
  func.func @deadlock(%p: tensor<i1>) attributes {dtf.caller = #caller} {
    // expected-error @+1 {{deadlock: channel 1 is sent only after it is received}}
    %answer = dtf.recv from "CPU:1" channel 1 on "CPU:0"
    dtf.if %p on "CPU:0" : () {
      dtf.send to "CPU:1" channel 0
    } else {
      dtf.print "never" after(%answer)
    }
    %copy = dtf.constant on "CPU:1" dense<true> : tensor<i1>
    %asked = dtf.if %copy on "CPU:1" : (!dtf.token) {
      %question = dtf.recv from "CPU:0" channel 0 // expected-note {{that waits for channel 0}}
      dtf.yield %question : !dtf.token
    } else {
      %none = dtf.join()
      dtf.yield %none : !dtf.token
    }
    dtf.send to "CPU:0" channel 1 after(%asked) on "CPU:1"
    return
  }

  func.func @entry() attributes {dtf.caller = #caller, dtf.partitions = [@fed]} {
    return
  }
  // expected-error @+1 {{only the entry has feeds and fetches}}
  func.func private @fed(%x: tensor<f32>) {
    return
  }
}
