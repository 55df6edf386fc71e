// A dense layer and an embedding, with dropout. `plain` is the same without the dropout.

!x = tensor<?x4xf32>
!ids = tensor<?xi64>
!y = tensor<?x2xf32>
!w = tensor<4x2xf32>
!e = tensor<10x2xf32>
!n = tensor<i64>
!f = tensor<f32>

func.func @init() {
  %w = dtf.variable "w" : !w
  %e = dtf.variable "e" : !e
  %step = dtf.variable "step" : !n
  %w0, %drawn = dtf.random_normal seed 1 : !w
  %e0, %drawn2 = dtf.random_normal seed 2 : !e
  %zero = dtf.constant dense<0> : !n
  dtf.assign %w, %w0 : !w
  dtf.assign %e, %e0 : !e
  dtf.assign %step, %zero : !n
  return
}

func.func private @train(%x: !x, %ids: !ids, %y: !y) -> !f {
  %w = dtf.variable "w" : !w
  %e = dtf.variable "e" : !e
  %step = dtf.variable "step" : !n
  %dense, %read = dtf.read %w : !w
  %table, %read2 = dtf.read %e : !e
  %product = dtf.matmul %x, %dense : (!x, !w) -> !y
  %rows = dtf.gather %table[%ids] axis 0 : (!e, !ids) -> !y
  %guess = dtf.add %product, %rows : !y
  %error = dtf.sub %guess, %y : !y
  %square = dtf.mul %error, %error : !y
  %loss = dtf.reduce mean %square axes [0, 1] : (!y) -> !f
  %rate = dtf.constant dense<0.01> : !f
  dtf.summary scalar "loss", %loss : !f
  dtf.summary histogram "w", %dense : !w
  dtf.minimize %loss by adam(%rate) counting %step : !f, !f
  return %loss : !f
}

func.func @plain(%x: !x, %ids: !ids, %y: !y) -> !f {
  %loss = call @train(%x, %ids, %y) : (!x, !ids, !y) -> !f
  return %loss : !f
}

func.func @main(%x: !x, %ids: !ids, %y: !y) -> !f {
  %noise, %drawn = dtf.random_uniform seed 3 : tensor<4xf32>
  %dropped = dtf.mul %x, %noise : (!x, tensor<4xf32>) -> !x
  %loss = call @train(%dropped, %ids, %y) : (!x, !ids, !y) -> !f
  return %loss : !f
}

func.func @weights() -> (!w, !e, !n) {
  %w = dtf.variable "w" : !w
  %e = dtf.variable "e" : !e
  %step = dtf.variable "step" : !n
  %dense, %read = dtf.read %w : !w
  %table, %read2 = dtf.read %e : !e
  %count, %read3 = dtf.read %step : !n
  return %dense, %table, %count : !w, !e, !n
}
