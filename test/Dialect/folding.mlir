// RUN: dtf-opt %s --canonicalize | FileCheck %s

// Integer arithmetic folds as it runs: floor division rounds down, and unsigned has no sign.
// CHECK-LABEL: @integers
// CHECK-DAG: %[[Q:.+]] = dtf.constant dense<-4>
// CHECK-DAG: %[[R:.+]] = dtf.constant dense<1> : tensor<i32>
// CHECK-DAG: %[[U:.+]] = dtf.constant dense<2.490000e+02>
// CHECK: return %[[Q]], %[[R]], %[[U]]
func.func @integers() -> (tensor<i32>, tensor<i32>, tensor<f32>) {
  %x = dtf.constant dense<-7> : tensor<i32>
  %y = dtf.constant dense<2> : tensor<i32>
  %q = dtf.floor_div %x, %y : tensor<i32>
  %r = dtf.floor_mod %x, %y : tensor<i32>
  %byte = dtf.cast %x : (tensor<i32>) -> tensor<ui8>
  %u = dtf.cast %byte : (tensor<ui8>) -> tensor<f32>
  return %q, %r, %u : tensor<i32>, tensor<i32>, tensor<f32>
}

// Times one goes, but not if it moves the tensor. Plus zero stays, since it turns -0.0 into 0.0.
// CHECK-LABEL: @neutral
// CHECK-NOT: dtf.mul %{{.+}} on "/job:a"
// CHECK: dtf.mul %{{.+}} on "/job:b"
// CHECK: dtf.add
func.func @neutral(%x: tensor<?xf32>) -> tensor<?xf32> {
  %zero = dtf.constant dense<0.0> : tensor<f32>
  %one = dtf.constant dense<1.0> : tensor<f32>
  %0 = dtf.exp %x on "/job:a" : tensor<?xf32>
  %1 = dtf.mul %0, %one on "/job:a" : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %2 = dtf.mul %1, %one on "/job:b" : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %3 = dtf.add %2, %zero : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  return %3 : tensor<?xf32>
}

// CHECK-LABEL: @shapes
// CHECK-NEXT: dtf.constant dense<3> : tensor<2xi64>
// CHECK-NEXT: return
func.func @shapes(%x: tensor<?x3xf32>) -> tensor<2xi64> {
  %n = dtf.dim %x axis 1 : tensor<?x3xf32>
  %shape = dtf.pack %n, %n axis 0 : (tensor<i64>, tensor<i64>) -> tensor<2xi64>
  return %shape : tensor<2xi64>
}

// CHECK-LABEL: @tokens_around
// CHECK-NOT: dtf.if
// CHECK: %[[BOTH:.+]] = dtf.join
// CHECK: dtf.print "c" after(%[[BOTH]])
func.func @tokens_around(%p: tensor<i1>) {
  %a = dtf.print "a"
  %b = dtf.print "b"
  %either = dtf.if %p : (!dtf.token) {
    dtf.yield %a : !dtf.token
  } else {
    dtf.yield %b : !dtf.token
  }
  dtf.print "c" after(%either)
  return
}

// CHECK-LABEL: @known_branch
// CHECK-NEXT: dtf.exp
// CHECK-NEXT: return
func.func @known_branch(%x: tensor<f32>) -> tensor<f32> {
  %no = dtf.constant dense<false> : tensor<i1>
  %y = dtf.if %no : (tensor<f32>) {
    dtf.yield %x : tensor<f32>
  } else {
    %0 = dtf.exp %x : tensor<f32>
    dtf.yield %0 : tensor<f32>
  }
  return %y : tensor<f32>
}
