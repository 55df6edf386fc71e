// RUN: dtf-opt %s --dtf-prune=entry=main | FileCheck %s --implicit-check-not=func.func

// The other entries go with their partitions, but for those that this one has too.
// CHECK: func.func @main
// CHECK: func.func private @shared
func.func @main() attributes {dtf.partitions = [@shared]} {
  return
}
func.func @second() attributes {dtf.partitions = [@shared, @theirs]} {
  return
}
func.func @third() attributes {dtf.partitions = [@theirs]} {
  return
}
func.func private @shared() {
  return
}
func.func private @theirs() {
  return
}
