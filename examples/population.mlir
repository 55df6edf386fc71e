// Population-based training. Two members look for the top of 1.2 - |theta|^2, but each can only
// train on a surrogate, weighted by its own h, which at first hides one axis. Every fifth step a
// member takes over the best weights that are published (exploit) and perturbs its h (explore):
//
//   dtf-run examples/population.mlir --cluster=examples/cluster.json --each-worker --steps=300 \
//     --logdir=population --summary-steps=1

// RUN: %cluster %t.json ps=1 worker=2
// RUN: rm -rf %t.log
// RUN: dtf-run %s --cluster=%t.json --each-worker --steps=300 --logdir=%t.log --summary-steps=1 \
// RUN:   | FileCheck %s
// CHECK: score = {{1\.19|1\.2$}}

!pair = tensor<2xf32>
!f = tensor<f32>
!n = tensor<i64>
!flag = tensor<i1>
!scores = !dtf.table<i64, !f>
!weights = !dtf.table<i64, !pair>

// These variables name no task, so each worker has its own.
func.func @local_init() {
  %theta = dtf.variable "theta" : !pair
  %h = dtf.variable "h" : !pair
  %age = dtf.variable "age" : !n
  %start = dtf.constant dense<0.9> : !pair
  %axes = dtf.constant dense<[0, 1]> : tensor<2xi64>
  %zero = dtf.constant dense<0> : !n
  %member = dtf.task_index
  %is_mine = dtf.compare eq %axes, %member : (tensor<2xi64>, !n) -> tensor<2xi1>
  %one_axis = dtf.cast %is_mine : (tensor<2xi1>) -> !pair
  dtf.assign %theta, %start : !pair
  dtf.assign %h, %one_axis : !pair
  dtf.assign %age, %zero : !n
  return
}

// A member that has published nothing scores minus infinity, so it is never the best.
func.func private @best_member() -> !n {
  %scores = dtf.table "scores" on "/job:ps" : !scores
  %zero = dtf.constant dense<0> : !n
  %one = dtf.constant dense<1> : !n
  %members = dtf.constant dense<2> : !n
  %lowest = dtf.constant dense<0xFF800000> : !f
  %found:3 = dtf.while(%zero, %zero, %lowest) : (!n, !n, !f) -> (!n, !n, !f) {
  ^bb0(%next: !n, %best: !n, %top: !f):
    %goes_on = dtf.compare lt %next, %members : (!n, !n) -> !flag
    dtf.condition(%goes_on) %next, %best, %top : !n, !n, !f
  } do {
  ^bb0(%next: !n, %best: !n, %top: !f):
    %theirs, %looked = dtf.lookup %scores[%next] else %lowest : !scores, !n, !f -> !f
    %is_better = dtf.compare gt %theirs, %top : (!f, !f) -> !flag
    %new_best = dtf.select %is_better, %next, %best : (!flag, !n, !n) -> !n
    %new_top = dtf.maximum %theirs, %top : !f
    %after = dtf.add %next, %one : !n
    dtf.yield %after, %new_best, %new_top : !n, !n, !f
  }
  return %found#1 : !n
}

func.func @main() -> !f {
  %theta = dtf.variable "theta" : !pair
  %h = dtf.variable "h" : !pair
  %age = dtf.variable "age" : !n
  %scores = dtf.table "scores" on "/job:ps" : !scores
  %weights = dtf.table "weights" on "/job:ps" : !weights

  %t, %read_theta = dtf.read %theta : !pair
  %emphasis, %read_h = dtf.read %h : !pair
  %squares = dtf.mul %t, %t : !pair
  %surrogate = dtf.mul %emphasis, %squares : !pair
  %rate = dtf.constant dense<0.05> : !f
  dtf.minimize %surrogate by adam(%rate) over(%theta : !dtf.variable<!pair>) counting %age : !pair, !f

  %peak = dtf.constant dense<1.2> : !f
  %drop = dtf.reduce sum %squares axes [0] : (!pair) -> !f
  %score = dtf.sub %peak, %drop : !f
  dtf.summary scalar "score", %score : !f
  dtf.summary histogram "theta", %t : !pair

  // The weights go first, so that whoever sees the score finds them.
  %member = dtf.task_index
  %published = dtf.insert %weights[%member], %t : !weights, !n, !pair
  dtf.insert %scores[%member], %score after(%published) : !scores, !n, !f

  %steps, %read_age = dtf.read %age : !n
  %zero = dtf.constant dense<0> : !n
  %period = dtf.constant dense<5> : !n
  %phase = dtf.rem %steps, %period : !n
  %is_ready = dtf.compare eq %phase, %zero : (!n, !n) -> !flag
  dtf.if %is_ready : () {
    %best = func.call @best_member() : () -> !n
    %is_beaten = dtf.compare ne %best, %member : (!n, !n) -> !flag
    dtf.if %is_beaten : () {
      %better, %looked = dtf.lookup %weights[%best] else %t : !weights, !n, !pair -> !pair
      dtf.assign %theta, %better : !pair
    } else {
    }
    %noise, %drawn = dtf.random_normal : !pair
    %spread = dtf.constant dense<0.1> : !pair
    %nudge = dtf.mul %noise, %spread : !pair
    %moved = dtf.add %emphasis, %nudge : !pair
    %explored = dtf.abs %moved : !pair
    dtf.assign %h, %explored : !pair
  } else {
  }
  return %score : !f
}
