# RUN: %python %s
"""Every op that takes a variable gives the same with its parts, in a loop too."""

import numpy as np
from harness import Cluster, run, scratch

T, ROWS = "tensor<7x6xf32>", "tensor<2x2x6xf32>"
PROGRAM = scratch(
    ".mlir",
    f"""
func.func @main(%ids: tensor<2x2xi32>, %rows: {ROWS}, %list: tensor<?xi64>)
    -> (tensor<i1>, tensor<i1>, {T}, tensor<?x6xf32>, tensor<7x2x2xf32>, {T}) {{
  %v = dtf.variable "v" : {T}
  %before, %t0 = dtf.is_initialized %v : {T}
  %start = dtf.constant dense<{np.arange(42.0).reshape(7, 6).tolist()}> : {T}
  %t1 = dtf.assign %v, %start : {T}
  %after, %t2 = dtf.is_initialized %v : {T}
  %t3 = dtf.assign_rows add %v[%ids], %rows : {T}, tensor<2x2xi32>, {ROWS}
  %t4 = dtf.assign_rows max %v[%ids], %rows : {T}, tensor<2x2xi32>, {ROWS}
  %whole, %t5 = dtf.update %v : {T} {{
  ^bb0(%old: {T}):
    %columns = dtf.iota : tensor<6xf32>
    %new = dtf.mul %old, %columns : ({T}, tensor<6xf32>) -> {T}
    dtf.yield %new : {T}
  }}
  %bias = dtf.constant dense<[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]> : tensor<6xf32>
  %some, %t6 = dtf.update %v rows(%list : tensor<?xi64>) : {T} {{
  ^bb0(%old: tensor<?x6xf32>):
    %new = dtf.add %old, %bias : (tensor<?x6xf32>, tensor<6xf32>) -> tensor<?x6xf32>
    dtf.yield %new : tensor<?x6xf32>
  }}
  %zero = dtf.constant dense<0> : tensor<i64>
  %one = dtf.constant dense<1> : tensor<i64>
  %turns = dtf.while(%zero) : (tensor<i64>) -> tensor<i64> {{
  ^bb0(%i: tensor<i64>):
    %goes_on = dtf.compare le %i, %one : (tensor<i64>, tensor<i64>) -> tensor<i1>
    dtf.condition(%goes_on) %i : tensor<i64>
  }} do {{
  ^bb0(%i: tensor<i64>):
    %now, %t7 = dtf.read %v : {T}
    %sums = dtf.scan sum %now axis 0 : {T}
    %t8 = dtf.assign_sub %v, %sums : {T}
    %t9 = dtf.assign_add %v, %whole : {T}
    %next = dtf.add %i, %one : tensor<i64>
    dtf.yield %next : tensor<i64>
  }}
  %end, %t10 = dtf.read %v : {T}
  %picked = dtf.gather %end[%ids] axis 1 : ({T}, tensor<2x2xi32>) -> tensor<7x2x2xf32>
  return %before, %after, %whole, %some, %picked, %end
      : tensor<i1>, tensor<i1>, {T}, tensor<?x6xf32>, tensor<7x2x2xf32>, {T}
}}
""",
)
FEEDS = {"ids": [[5, 0], [5, 1]], "rows": np.arange(24).reshape(2, 2, 6) * 3, "list": [6, 0, 3]}

want = run(PROGRAM, feeds=FEEDS)
cluster = Cluster(cpus=3, worker=1)
for way in "--split-variables=0", "--split-rows=v", "--split-columns=v":
    got = run(PROGRAM, f"--cluster={cluster.file}", way, feeds=FEEDS)
    for name, value in want.items():
        np.testing.assert_array_equal(got[name], value, f"{way}: {name}")
