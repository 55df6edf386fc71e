// RUN: dtf-opt %s --dtf-place --dtf-simplify-tokens | FileCheck %s

module attributes {dtf.cluster = #dtf.cluster<<"ps:0">, <"worker:0">>} {
  // The printed value came from the read, and the write waits for the print, so two edges can go.
  // The read's edge to the write is within a device, and stays.
  // CHECK: %{{.+}}, %[[READ:.+]] = dtf.read
  // CHECK: %[[FIRST:.+]] = dtf.print "first"(%{{.+}}) on
  // CHECK: %[[SECOND:.+]] = dtf.print "second" after(%[[FIRST]])
  // CHECK: dtf.assign %{{.+}} after(%[[READ]], %[[SECOND]])
  func.func @main() {
    %v = dtf.variable "v" on "/job:ps" : tensor<f32>
    %x, %read = dtf.read %v : tensor<f32>
    %first = dtf.print "first"(%x : tensor<f32>) after(%read)
    %second = dtf.print "second" after(%first)
    %all = dtf.join(%read, %first, %second)
    dtf.assign %v, %x after(%all) : tensor<f32>
    return
  }
}
