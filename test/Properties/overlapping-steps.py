# RUN: %python %s
"""Steps in flight give what steps one after the other do. Takes a number of seeds."""

import random
import sys

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool

T = "tensor<192x192xf32>"


def program(seed):
    """Random reads, writes, draws and products over three tasks. Each step builds on the last."""
    rng = random.Random(seed)
    declared = [
        f'%v{i} = dtf.variable "v{i}" on "/task:{rng.randrange(3)}" : {T}' for i in range(4)
    ]
    init = [
        f"%x{i}, %t{i} = dtf.random_normal seed {i + 1} : {T}\n%a{i} = dtf.assign %v{i}, %x{i} : {T}"
        for i in range(4)
    ]
    lines, values = [f"%x0, %t0 = dtf.random_normal seed 9 : {T}"], ["%x0"]
    for n in range(1, 24):
        a, b, v = rng.choice(values), values[-1], f"%v{rng.randrange(4)}"
        on = f'on "/task:{rng.randrange(3)}"'
        kind = rng.choice(["read", "read", "product", "product", "assign", "assign_add", "branch"])
        if kind == "read":
            lines.append(f"%r{n}, %t{n} = dtf.read {v} : {T}")
            lines.append(f"%x{n} = dtf.add %r{n}, {b} {on} : {T}")
        elif kind == "product":
            lines.append(f"%p{n} = dtf.matmul {a}, {b} {on} : {T}")
            lines.append(f"%x{n} = dtf.sin %p{n} {on} : {T}")
        elif kind == "branch":
            lines.append(f"""%u{n}, %t{n} = dtf.random_uniform seed {n} {on} : tensor<f32>
                %c{n} = dtf.compare lt %u{n}, %half : (tensor<f32>, tensor<f32>) -> tensor<i1>
                dtf.if %c{n} : () {{
                  %w = dtf.assign {v}, {b} : {T}
                }} else {{
                }}""")
        else:
            lines.append(f"%t{n} = dtf.{kind} {v}, {b} : {T}")
        values += [f"%x{n}"] * (kind in ("read", "product"))
    lines += [f"%end{i}, %e{i} = dtf.read %v{i} : {T}" for i in range(4)]
    results = [values[-1], *(f"%end{i}" for i in range(4))]
    types = ", ".join([T] * 5)
    return "\n".join(
        ["func.func @init() {", *declared, *init, "return\n}", f"func.func @main() -> ({types}) {{"]
        + ["%half = dtf.constant dense<0.5> : tensor<f32>", *declared, *lines]
        + [f"return {', '.join(results)} : {types}\n}}"]
    )


# The first task counts the steps, and the second records each that passes its check.
COUNTED = """
func.func @init() {
  %n = dtf.variable "n" on "/task:0" : tensor<i64>
  %seen = dtf.variable "seen" on "/task:1" : tensor<i64>
  %zero = dtf.constant dense<0> : tensor<i64>
  %a = dtf.assign %n, %zero : tensor<i64>
  %b = dtf.assign %seen, %zero : tensor<i64>
  return
}
func.func @main() {
  %n = dtf.variable "n" on "/task:0" : tensor<i64>
  %seen = dtf.variable "seen" on "/task:1" : tensor<i64>
  %one = dtf.constant dense<1> : tensor<i64>
  %last = dtf.constant dense<20> : tensor<i64>
  %counted = dtf.assign_add %n, %one : tensor<i64>
  %i, %t = dtf.read %n : tensor<i64>
  %fine = dtf.compare le %i, %last : (tensor<i64>, tensor<i64>) -> tensor<i1>
  %checked = dtf.assert %fine, "too far"(%i : tensor<i64>) : tensor<i1>
  %b = dtf.assign %seen, %i after(%checked) : tensor<i64>
  return
}
func.func @seen() -> tensor<i64> {
  %seen = dtf.variable "seen" on "/task:1" : tensor<i64>
  %value, %t = dtf.read %seen : tensor<i64>
  return %value : tensor<i64>
}
"""

# No step ends before three have begun.
OVERLAPPING = """
func.func @main() {
  %q = dtf.queue "q" on "/task:0" : !dtf.queue<tensor<i64>>
  %one = dtf.constant dense<1> : tensor<i64>
  %put = dtf.enqueue %q(%one : tensor<i64>) : !dtf.queue<tensor<i64>>
  %gate = dtf.queue "gate" on "/task:1" : !dtf.queue<tensor<i64>>
  %item, %t = dtf.dequeue %gate : !dtf.queue<tensor<i64>> -> tensor<i64>
  return
}
func.func @open() {
  %q = dtf.queue "q" on "/task:0" : !dtf.queue<tensor<i64>>
  %gate = dtf.queue "gate" on "/task:1" : !dtf.queue<tensor<i64>>
  %three = dtf.constant dense<3> : tensor<i64>
  %items, %t = dtf.dequeue %q count %three : !dtf.queue<tensor<i64>> -> tensor<3xi64>
  %put = dtf.enqueue many %gate(%items : tensor<3xi64>) : !dtf.queue<tensor<i64>>
  return
}
"""

with Cluster(worker=3) as cluster:
    cluster.start_all()
    live = cluster.connect()
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 3):
        path = scratch(".mlir", program(seed))
        plain, overlapped = (
            run(path, live, "--init=init", "--steps=12", f"--steps-in-flight={depth}")
            for depth in (1, ["auto", 2, 7][seed % 3])
        )
        for name, value in plain.items():
            np.testing.assert_array_equal(overlapped[name], value, f"seed {seed}: {name}")

    path = scratch(".mlir", OVERLAPPING)
    said = tool("dtf-run", path, live, "--steps=3", "--steps-in-flight=3", "--timeout=0.2",
                "--namespace=stuck", status=1)  # fmt: skip
    assert_mentions(said.stderr, "exceeded its timeout")
    opener = cluster.spawn("dtf-run", path, live, "--entry=open")
    tool("dtf-run", path, live, "--steps=3", "--steps-in-flight=3", "--timeout=60")
    assert opener.wait() == 0

    # The error is the earliest step's, and the steps before it are whole.
    path = scratch(".mlir", COUNTED)
    said = tool("dtf-run", path, live, "--init=init", "--steps=99", "--steps-in-flight=8", status=1)
    assert_mentions(said.stderr, "too far", "21")
    assert run(path, live, "--entry=seen")["value"] == 20

said = tool("dtf-compile", path, "--explain", "--steps-in-flight=0", status=1)
assert_mentions(said.stderr, "steps-in-flight", "from 1 to 1024")
