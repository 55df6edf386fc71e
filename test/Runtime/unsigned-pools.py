# Max pools and their gradients order unsigned integers by their value, also above the signed range.
# RUN: %python %s

import numpy as np
from harness import run, scratch

rng = np.random.default_rng(0)
for bits in (8, 16, 32):
    element = np.dtype(f"uint{bits}")
    program = f"""!big = tensor<2x6x6x70xui{bits}>
!small = tensor<2x3x3x70xui{bits}>
func.func @main(%x: !big, %guide: !big, %slope: !small) -> (!small, !small, !big) {{
  %most = dtf.pool max %x window [2, 2] strides [2, 2] : (!big) -> !small
  %chosen = dtf.pool max %x by %guide window [2, 2] strides [2, 2] : (!big, !big) -> !small
  %spread = dtf.unpool max %slope by %guide : !big window [2, 2] strides [2, 2] : (!small) -> !big
  return %most, %chosen, %spread : !small, !small, !big
}}"""
    x, guide, slope = (
        rng.integers(0, np.iinfo(element).max, (2, side, side, 70), element, endpoint=True)
        for side in (6, 6, 3)
    )
    got = run(scratch(".mlir", program), feeds={"x": x, "guide": guide, "slope": slope})

    def windows(images):
        return np.stack([images[:, i::2, j::2] for i in (0, 1) for j in (0, 1)])

    winners = windows(guide).argmax(0)[None]
    np.testing.assert_equal(got["most"], windows(x).max(0))
    np.testing.assert_equal(got["chosen"], np.take_along_axis(windows(x), winners, 0)[0])
    wins = np.arange(4).reshape(4, 1, 1, 1, 1) == winners
    np.testing.assert_equal(windows(got["spread"]), wins * slope)
