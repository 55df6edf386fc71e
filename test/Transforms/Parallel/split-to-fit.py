# RUN: %python %s
"""The planner splits a variable that crowds every task, and no other."""

import json

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool
from training import folder

# The table has 16 MiB and the wide layer 8.
TABLE, WIDE, HEAD = "tensor<16384x256xf32>", "tensor<256x8192xf32>", "tensor<8192x4xf32>"
ROWS, HIDDEN, OUT = "tensor<6x256xf32>", "tensor<6x8192xf32>", "tensor<6x4xf32>"
SHAPES = {"table": TABLE, "wide": WIDE, "head": HEAD}


def for_each(*lines):
    return "\n".join(line.format(n=n, t=t) for n, t in SHAPES.items() for line in lines)


DECLARE = '%v_{n} = dtf.variable "{n}" : {t}'
START = for_each(
    DECLARE,
    "%r_{n}:2 = dtf.random_normal seed 5 : {t}",
    "%s_{n} = dtf.mul %r_{n}#0, %scale : ({t}, tensor<f32>) -> {t}",
    "dtf.assign %v_{n}, %s_{n} : {t}",
)
TEXT = f"""
func.func @init() {{
  %scale = dtf.constant dense<0.1> : tensor<f32>
  {START}
  return
}}
func.func @main() -> {OUT} {{
  {for_each(DECLARE, "%{n}, %t_{n} = dtf.read %v_{n} : {t}")}
  %ids = dtf.constant dense<[16383, 0, 4096, 1027, 9000, 0]> : tensor<6xi64>
  %rows = dtf.gather %table[%ids] axis 0 : ({TABLE}, tensor<6xi64>) -> {ROWS}
  %sums = dtf.matmul %rows, %wide : ({ROWS}, {WIDE}) -> {HIDDEN}
  %hidden = dtf.tanh %sums : {HIDDEN}
  %out = dtf.matmul %hidden, %head : ({HIDDEN}, {HEAD}) -> {OUT}
  %loss = dtf.reduce mean %out axes [0, 1] : ({OUT}) -> tensor<f32>
  %rate = dtf.constant dense<0.01> : tensor<f32>
  dtf.minimize %loss by sgd(%rate) : tensor<f32>, tensor<f32>
  return %out : {OUT}
}}"""
MODEL, PLAN = scratch(".mlir", TEXT), "--auto-place=latency"
four = Cluster(worker=4)


def capped(*memories):
    tasks = [
        {"host": address, "memory": memory}
        for address, memory in zip(four.addresses["worker"], memories, strict=True)
    ]
    return f"--cluster={scratch('.json', json.dumps({'worker': tasks}))}"


def assert_same(got, wanted):
    np.testing.assert_allclose(got["out"], wanted["out"], rtol=1e-3, atol=1e-4)


def said(model, *flags, status=0):
    return tool("dtf-compile", model, PLAN, *flags, "-o", scratch(".dtfb"), status=status).stderr


small = capped(*["15M"] * 4)
wanted = run(MODEL, "--steps=3")
assert_same(run(MODEL, small, PLAN, "--steps=3"), wanted)
assert_mentions(said(MODEL, small), "split over 4 tasks: 'table', 'wide';")
assert_mentions(
    said(MODEL, small, "--split-variables=false", status=1), "no placement that fits", "'v_table'"
)
assert "split" not in said(MODEL, capped("64M", "15M", "15M", "15M"))
assert_mentions(said(MODEL, capped("24M", "24M", "24M", "4M")), "split over 3 tasks")
pinned = TEXT.replace('"table" :', '"table" on "/task:1" :')
assert_mentions(said(MODEL, capped(*["42M"] * 4)), "tasks: 'table';")
assert "'table'" not in said(scratch(".mlir", pinned), capped(*["42M"] * 4))

# A checkpoint of the whole variables restores into the parts.
run(MODEL, "--steps=2", f"--logdir={(saved := folder())}")
assert_same(run(MODEL, small, PLAN, f"--restore={saved}"), wanted)

# What a live task holds whole stays whole.
with Cluster(worker=2) as live:
    for index in range(2):
        live.start("worker", index, "--memory-limit=42M")
    first = run(MODEL, live.connect(), "--init=init", "--fetch=out")
    assert_same(run(MODEL, live.connect(), PLAN, "--fetch=out"), first)
    assert "part_" not in tool("dtf-run", live.connect(), "--status").stdout
