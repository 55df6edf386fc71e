// Looks up rows of a table, and takes a step of Adam on a layer above them.

!table = tensor<16x8xf32>
!weights = tensor<8x4xf32>
!rows = tensor<?x8xf32>
!scores = tensor<?x4xf32>

func.func @init() {
  %table = dtf.variable "table" : !table
  %rows, %drawn = dtf.random_normal seed 1 : !table
  dtf.assign %table, %rows : !table
  %weights = dtf.variable "weights" : !weights
  %start, %started = dtf.random_normal seed 2 : !weights
  dtf.assign %weights, %start : !weights
  return
}

func.func @main(%picks: tensor<?xi32>) {
  %table = dtf.variable "table" : !table
  %weights = dtf.variable "weights" : !weights
  %t, %read_table = dtf.read %table : !table
  %w, %read_weights = dtf.read %weights : !weights
  %noise, %drawn = dtf.random_uniform seed 3 : tensor<8xf32>
  %rows = dtf.gather %t[%picks] axis 0 : (!table, tensor<?xi32>) -> !rows
  %noisy = dtf.add %rows, %noise : (!rows, tensor<8xf32>) -> !rows
  %scores = dtf.matmul %noisy, %w : (!rows, !weights) -> !scores
  %squares = dtf.mul %scores, %scores : !scores
  %loss = dtf.reduce mean %squares axes [0, 1] : (!scores) -> tensor<f32>
  %rate = dtf.constant dense<0.01> : tensor<f32>
  dtf.minimize %loss by adam(%rate) over(%weights : !dtf.variable<!weights>) : tensor<f32>, tensor<f32>
  return
}

// Assigns what it gathers.
func.func @overwrite(%picks: tensor<16xi32>) {
  %table = dtf.variable "table" : !table
  %t, %read = dtf.read %table : !table
  %rows = dtf.gather %t[%picks] axis 0 : (!table, tensor<16xi32>) -> !table
  dtf.assign %table, %rows : !table
  return
}

func.func @look() -> (!table, !weights) {
  %table = dtf.variable "table" : !table
  %weights = dtf.variable "weights" : !weights
  %t, %read_table = dtf.read %table : !table
  %w, %read_weights = dtf.read %weights : !weights
  return %t, %w : !table, !weights
}
