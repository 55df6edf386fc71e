// A^3 + B^3, with one power on each of two tasks. The matrices may have any size:
//
//   dtf-run examples/matrix_powers.mlir --cluster=examples/cluster.json \
//     '--feed=a=[[1,2],[3,4]]' '--feed=b=[[2,0],[0,2]]'

// RUN: %cluster %t.json worker=2
// RUN: dtf-run %s --cluster=%t.json '--feed=a=[[1,2],[3,4]]' '--feed=b=[[2,0],[0,2]]' | FileCheck %s
// CHECK{LITERAL}: sum = [[45, 54], [81, 126]]

!matrix = tensor<?x?xf32>

func.func private @cube(%m: !matrix) -> !matrix {
  %square = dtf.matmul %m, %m : !matrix
  %cube = dtf.matmul %square, %m : !matrix
  return %cube : !matrix
}

func.func @main(%a: !matrix, %b: !matrix) -> !matrix {
  %a3 = dtf.scope on "/job:worker/task:0" : (!matrix) {
    %result = func.call @cube(%a) : (!matrix) -> !matrix
    dtf.yield %result : !matrix
  }
  %b3 = dtf.scope on "/job:worker/task:1" : (!matrix) {
    %result = func.call @cube(%b) : (!matrix) -> !matrix
    dtf.yield %result : !matrix
  }
  %sum = dtf.add %a3, %b3 : !matrix
  return %sum : !matrix
}
