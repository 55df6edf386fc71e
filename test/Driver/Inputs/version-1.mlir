!matrix = tensor<?x2xf32>

func.func @init() {
  %turns = dtf.variable "turns" : tensor<i32>
  %zero = dtf.constant dense<0> : tensor<i32>
  dtf.assign %turns, %zero : tensor<i32>
  return
}

func.func @main(%x: tensor<2x2xf32>) -> !matrix {
  %turns = dtf.variable "turns" : tensor<i32>
  %one = dtf.constant dense<1> : tensor<i32>
  %limit = dtf.constant dense<1000.0> : tensor<f32>
  %square = dtf.matmul %x, %x : tensor<2x2xf32>
  %y = dtf.while(%square) : (tensor<2x2xf32>) -> !matrix {
  ^bb0(%power: !matrix):
    %least = dtf.reduce min %power axes [0, 1] : (!matrix) -> tensor<f32>
    %is_small = dtf.compare lt %least, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
    dtf.condition(%is_small) %power : !matrix
  } do {
  ^bb0(%power: !matrix):
    dtf.assign_add %turns, %one : tensor<i32>
    %next = dtf.matmul %power, %x : (!matrix, tensor<2x2xf32>) -> !matrix
    dtf.yield %next : !matrix
  }
  %count, %read = dtf.read %turns : tensor<i32>
  dtf.print "turns"(%count : tensor<i32>)
  return %y : !matrix
}
