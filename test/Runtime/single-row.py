# One row times constant weights agrees with NumPy, with and without an epilogue.
# RUN: %python %s

import numpy as np
from definitions import instruction_sets
from harness import run, scratch

rng = np.random.default_rng(0)
for depth, columns in [(1, 20000), (301, 64), (300, 203), (4097, 70)]:
    x, weights, bias = (
        np.float32(rng.integers(-4, 5, shape)) for shape in [(1, depth), (depth, columns), columns]
    )
    program = scratch(
        ".mlir",
        f"""!x = tensor<1x{depth}xf32>
        !w = tensor<{depth}x{columns}xf32>
        !b = tensor<{columns}xf32>
        !y = tensor<1x{columns}xf32>
        func.func @main(%x: !x, %bias: !b) -> (!y, !y) {{
          %w = dtf.constant dense<"0x{weights.tobytes().hex()}"> : !w
          %plain = dtf.matmul %x, %w : (!x, !w) -> !y
          %fused = dtf.fused_matmul %x, %w plus %bias within 0.0, 99.0 : (!x, !w, !b) -> !y
          return %plain, %fused : !y, !y
        }}""",
    )
    for name in instruction_sets():
        flags = [f"--instruction-set={name}", "--intra-op-threads=2", "--steps=3"]
        got = run(program, *flags, feeds={"x": x, "bias": bias})
        np.testing.assert_array_equal(got["plain"], x @ weights)
        np.testing.assert_array_equal(got["fused"], np.clip(x @ weights + bias, 0, 99))
