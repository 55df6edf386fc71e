# RUN: %python %s
"""An elementwise result takes the memory of an input only if nothing else can see that input."""

import re

import numpy as np
from harness import run, scratch, tool

# 4 MiB, too large for an arena, and with a partial vector at the end.
SIDE = 1023
X = np.random.default_rng(0).normal(size=(SIDE, SIDE)).astype(np.float32)
EYE = np.eye(SIDE, dtype=np.float32)

for T in f"tensor<{SIDE}x{SIDE}xf32>", "tensor<?x?xf32>":
    program = scratch(
        ".mlir",
        f"""func.func @main(%x: {T}, %eye: {T}) -> ({T}, {T}, {T}, {T}, {T}, {T}) {{
          %a = dtf.matmul %x, %eye : {T}
          %spent = dtf.tanh %a : {T}

          %b = dtf.matmul %eye, %x : {T}
          %flipped = dtf.transpose %b axes [1, 0] : ({T}) -> {T}
          %mirrored = dtf.add %b, %flipped : {T}

          %c = dtf.matmul %x, %eye transposed : {T}
          %v = dtf.variable "v" : {T}
          dtf.assign %v, %c : {T}
          %held, %t = dtf.read %v : {T}
          %beside = dtf.abs %held : {T}
          %stored, %u = dtf.read %v : {T}

          %kept = dtf.matmul %eye transposed, %x : {T}
          %fed = dtf.sub %x, %kept : {T}
          return %spent, %mirrored, %beside, %stored, %kept, %fed : {T}, {T}, {T}, {T}, {T}, {T}
        }}""",
    )
    got = run(program, "--steps=2", feeds={"x": X, "eye": EYE})
    wanted = {"spent": np.tanh(X), "mirrored": X + X.T, "beside": abs(X), "stored": X, "kept": X}
    for name, value in {**wanted, "fed": 0 * X}.items():
        np.testing.assert_allclose(got[name], value, atol=1e-6, err_msg=name)

# So a variable's first value takes its size once.
T = "tensor<3000x1000xf32>"
program = scratch(
    ".mlir",
    f"""func.func @init() {{
      %v = dtf.variable "v" : {T}
      %drawn, %t = dtf.random_normal : {T}
      %bounded = dtf.tanh %drawn : {T}
      dtf.assign %v, %bounded : {T}
      return
    }}""",
)
tool("dtf-run", program, "--entry=init", "--memory-limit=14M")
assert re.search(r"12\.0 MiB +none", tool("dtf-compile", program, "--explain").stdout)
