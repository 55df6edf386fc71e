// scalar_loop.c, in dtf.

!count = tensor<i64>
!real = tensor<f64>

func.func @main(%turns: !count) -> !real {
  %zero = dtf.constant dense<0> : !count
  %step = dtf.constant dense<1> : !count
  %start = dtf.constant dense<0.25> : !real
  %rate = dtf.constant dense<3.9> : !real
  %one = dtf.constant dense<1.0> : !real
  %done, %last = dtf.while(%zero, %start) : (!count, !real) -> (!count, !real) {
  ^bb0(%turn: !count, %x: !real):
    %goes_on = dtf.compare lt %turn, %turns : (!count, !count) -> tensor<i1>
    dtf.condition(%goes_on) %turn, %x : !count, !real
  } do {
  ^bb0(%turn: !count, %x: !real):
    %growth = dtf.mul %rate, %x : !real
    %room = dtf.sub %one, %x : !real
    %next = dtf.mul %growth, %room : !real
    %following = dtf.add %turn, %step : !count
    dtf.yield %following, %next : !count, !real
  }
  return %last : !real
}
