# An integer divisor of 0, or a negative exponent, fails the step wherever the op is.
# RUN: %python %s

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool

TYPES = "!n = tensor<i32>\n!v = tensor<?xi32>\n!p = tensor<i1>\n"


def fails(program, flags, *words):
    assert_mentions(tool("dtf-run", program, *flags, status=1).stderr, *words)


for op in ("div", "rem", "floor_div", "floor_mod", "pow"):
    program = scratch(
        ".mlir",
        f"""{TYPES}func.func @main(%x: !v, %y: !v) -> !v {{
  %z = dtf.{op} %x, %y : !v
  return %z : !v
}}""",
    )
    bad, complaint = (-1, "negative integer powers") if op == "pow" else (0, "division by zero")
    fails(program, ["--feed=x=[4,5]", f"--feed=y=[2,{bad}]"], "'z'", complaint)
    assert run(program, feeds={"x": np.int32([]), "y": np.int32([bad])})["z"].size == 0

# With a divisor of 0 taken for 1, this loop would go on for ever.
LOOP = f"""{TYPES}func.func @main(%x: !n, %y: !n, %m: !n) -> !n {{
  %zero = dtf.constant dense<0> : !n
  %last = dtf.while(%x) : (!n) -> !n {{
  ^bb0(%a: !n):
    %goes_on = dtf.compare gt %a, %y : (!n, !n) -> !p
    dtf.condition(%goes_on) %a : !n
  }} do {{
  ^bb0(%a: !n):
    %is_asked = dtf.compare le %m, %zero : (!n, !n) -> !p
    %b = dtf.if %is_asked : (!n) {{
      %rest = dtf.rem %a, %m : !n
      dtf.yield %rest : !n
    }} else {{
      %quotient = dtf.div %a, %y : !n
      dtf.yield %quotient : !n
    }}
    dtf.yield %b : !n
  }}
  return %last : !n
}}"""
program = scratch(".mlir", LOOP)
assert run(program, "--feed=x=1000", "--feed=y=7", "--feed=m=1")["last"] == 2
assert run(program, "--feed=x=0", "--feed=y=0", "--feed=m=0")["last"] == 0
fails(program, ["--feed=x=9", "--feed=y=0", "--feed=m=1"], "'quotient'", "division by zero")
fails(program, ["--feed=x=9", "--feed=y=2", "--feed=m=0"], "'rest'", "division by zero")

# An update that fails leaves its variable as it was.
UPDATE = f"""{TYPES}func.func @init() {{
  %v = dtf.variable "v" : !n
  %start = dtf.constant dense<5> : !n
  dtf.assign %v, %start : !n
  return
}}
func.func @main(%x: !n) -> !n {{
  %v = dtf.variable "v" : !n
  %new, %done = dtf.update %v : !n {{
  ^bb0(%old: !n):
    %gap = dtf.sub %x, %old : !n
    %quotient = dtf.div %x, %gap : !n
    %sum = dtf.add %old, %quotient : !n
    dtf.yield %sum : !n
  }}
  return %new : !n
}}"""
program = scratch(".mlir", UPDATE)
with Cluster(worker=1) as cluster:
    cluster.start_all()
    fails(program, [cluster.connect(), "--init=init", "--feed=x=5"], "division by zero")
    assert run(program, cluster.connect(), "--feed=x=6")["new"] == 11
