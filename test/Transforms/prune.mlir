// RUN: dtf-opt %s --dtf-prune | FileCheck %s --check-prefix=ALL
// RUN: dtf-opt %s --dtf-prune="entry=main fetch=y:0" | FileCheck %s --check-prefix=Y
// RUN: dtf-opt %s --dtf-prune="entry=main target=z" | FileCheck %s --check-prefix=Z
// RUN: not dtf-opt %s --dtf-prune="entry=main fetch=yy" 2>&1 | FileCheck %s --check-prefix=TYPO
// RUN: not dtf-opt %s --dtf-prune="entry=mian" 2>&1 | FileCheck %s --check-prefix=ENTRY

// TYPO: error: entry 'main' has no fetch 'yy'; did you mean 'y'
// ENTRY: error: there is no entry 'mian'; the entries are main, loop

// Effects stay unless a selection is made. Then so do only the needed feeds, and what constrains.
// ALL-LABEL: @main
// ALL-NOT: dtf.exp
// ALL: dtf.assign
// Y: @main(%{{[a-z0-9]+}}: tensor<f32> {dtf.name = "a"}) -> (tensor<f32> {dtf.name = "y:0"})
// Y: dtf.node "@main/v" is "dtf.variable" on "/job:ps" resource 4 shared_as "v" declares {{.*}} unused
// Y-NEXT: }
// Y-NEXT: dtf.neg
// Y-NEXT: return
// Y-NOT: @loop
// Z: %[[Z:.+]] = dtf.abs
// Z-NEXT: dtf.await %[[Z]]
func.func @main(%a: tensor<f32>, %b: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %v = dtf.variable "v" on "/job:ps" : tensor<f32>
  %dead = dtf.exp %a : tensor<f32>
  dtf.assign %v, %b : tensor<f32>
  %y = dtf.neg %a : tensor<f32>
  %z = dtf.abs %b : tensor<f32>
  return %y, %z : tensor<f32>, tensor<f32>
}

// A loop value that only feeds itself goes.
// ALL-LABEL: @loop
// ALL: dtf.while(%{{[a-z0-9]+}}) : (tensor<f32>) -> tensor<f32>
// ALL-NOT: dtf.sin
func.func @loop(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
  %r:2 = dtf.while(%x, %x) : (tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    dtf.condition(%p) %a, %b : tensor<f32>, tensor<f32>
  } do {
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %0 = dtf.sin %a : tensor<f32>
    %1 = dtf.cos %b : tensor<f32>
    dtf.yield %0, %1 : tensor<f32>, tensor<f32>
  }
  return %r#1 : tensor<f32>
}
