# Fusions that pass the limits of a kernel: 4096 bytes of parameters, and 48 KiB of shared memory.
# RUN: %python %s

import re
from pathlib import Path

import numpy as np
from harness import run, scratch, tool

rng = np.random.default_rng(0)


def compiled(program):
    bundle, ptx = scratch(".dtfb"), scratch(".ptx")
    tool("dtf-compile", program, "--gpu-arch=sm_90", "--cpu=portable", "-o", bundle, f"--ptx={ptx}")
    return bundle, Path(ptx).read_text()


# Each open size may turn out to be 1, so each operand has a stride for each axis.
COUNT, T = 66, "tensor<?x?x?x?x?x?x?xf32>"
sums = [f"%s{i} = dtf.add {f'%s{i - 1}' if i > 1 else '%x0'}, %x{i} : {T}" for i in range(1, COUNT)]
program = scratch(
    ".mlir",
    f"""func.func @main({", ".join(f"%x{i}: {T}" for i in range(COUNT))}) -> {T} {{
      {" ".join(sums)}
      return %s{COUNT - 1} : {T}
    }}""",
)
bundle, ptx = compiled(program)
assert max(map(int, re.findall(r"_param_(\d+)", ptx))) == 511
feeds = {f"x{i}": rng.integers(-9, 9, rng.integers(1, 3, 7)).astype("f4") for i in range(COUNT)}
(got,) = run(bundle, "--steps=5", feeds=feeds).values()
np.testing.assert_array_equal(got, sum(feeds.values()))

# A block shares each of these long rows, and reduces it again and again.
PASSES, M, V, C = 26, "tensor<2x4096xf64>", "tensor<2xf64>", "tensor<2x1xf64>"
lines = [
    f"""%m{i} = dtf.reduce max %x{i} axes [1] : ({M}) -> {V}
    %c{i} = dtf.expand_dims %m{i} axes [1] : ({V}) -> {C}
    %x{i + 1} = dtf.sub %c{i}, %x{i} : ({C}, {M}) -> {M}"""
    for i in range(PASSES)
]
program = scratch(
    ".mlir",
    f"func.func @main(%x0: {M}) -> {M} {{ {' '.join(lines)} return %x{PASSES} : {M} }}",
)
bundle, ptx = compiled(program)
assert ptx.count(".entry ") == 1
want = x = rng.normal(size=(2, 4096))
for _ in range(PASSES):
    want = want.max(1, keepdims=True) - want
(got,) = run(bundle, feeds={"x0": x}).values()
np.testing.assert_array_equal(got, want)
