// version-1-job/ is its checkpoint after 3 steps, and version-1-job.weights.npz has its constant.

!n = tensor<i64>
!sum = tensor<3xi32>
!table = !dtf.table<i64, tensor<!dtf.string>>

func.func @init() {
  %sum = dtf.variable "sum" : !sum
  %zeros = dtf.constant dense<0> : !sum
  dtf.assign %sum, %zeros : !sum
  return
}

func.func @main() -> (!sum, tensor<?x!dtf.string>) {
  %sum = dtf.variable "sum" : !sum
  %draws = dtf.table "draws" : !table
  %w = dtf.weights "f95cc8373a671f8e69cdd8ee" in "version-1-job.weights.npz" : !sum
  dtf.assign_add %sum, %w : !sum
  %total, %read = dtf.read %sum : !sum

  %low = dtf.constant dense<0> : !n
  %high = dtf.constant dense<1000> : !n
  %draw, %drawn = dtf.random_int %low to %high seed 1 : !n
  %text = dtf.to_string %draw, "%d" : (!n) -> tensor<!dtf.string>
  dtf.insert %draws[%draw], %text : !table, !n, tensor<!dtf.string>
  %keys, %texts, %listed = dtf.entries %draws : !table -> tensor<?xi64>, tensor<?x!dtf.string>
  return %total, %texts : !sum, tensor<?x!dtf.string>
}
