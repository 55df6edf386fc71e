// Each step of `main` adds 1 to the factor by which `predict` multiplies.

!number = tensor<f32>
!numbers = tensor<?xf32>

func.func @init() {
  %factor = dtf.variable "factor" on "/job:ps" : !number
  %zero = dtf.constant dense<0.0> : !number
  dtf.assign %factor, %zero : !number
  return
}

func.func @main() {
  %factor = dtf.variable "factor" on "/job:ps" : !number
  %value, %read = dtf.read %factor : !number
  %loss = dtf.neg %value : !number
  %rate = dtf.constant dense<1.0> : !number
  dtf.minimize %loss by sgd(%rate) : !number, !number
  return
}

func.func @predict(%x: !numbers) -> !numbers {
  %factor = dtf.variable "factor" on "/job:ps" : !number
  %value, %read = dtf.read %factor : !number
  %y = dtf.mul %x, %value : (!numbers, !number) -> !numbers
  return %y : !numbers
}
