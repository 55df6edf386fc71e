# Threads share another loop of a kernel when an open size turns out short, and each element is still
# computed once.
# RUN: %python %s

import numpy as np
from harness import run, scratch

PROGRAM = """!x = tensor<?x?x48x3xf32>
!y = tensor<?x3x?x48xf32>
func.func @main(%x: !x, %planes: !y, %gain: tensor<?x1x1x48xf32>) -> (!x, !y, tensor<?x48xf32>) {
  %pixels = dtf.transpose %planes axes [0, 2, 3, 1] : (!y) -> !x
  %sum = dtf.add %x, %pixels : !x
  %scaled = dtf.mul %planes, %gain : (!y, tensor<?x1x1x48xf32>) -> !y
  %pooled = dtf.reduce sum %planes axes [1, 2] : (!y) -> tensor<?x48xf32>
  return %sum, %scaled, %pooled : !x, !y, tensor<?x48xf32>
}"""

rng, path = np.random.default_rng(0), scratch(".mlir", PROGRAM)
for batch, height in [(1, 1500), (3, 700), (4, 401), (900, 2), (1, 1)]:
    shapes = {"x": (batch, height, 48, 3), "planes": (batch, 3, height, 48)}
    shapes["gain"] = (batch, 1, 1, 48)
    feeds = {name: np.float32(rng.integers(-9, 9, shape)) for name, shape in shapes.items()}
    x, planes, gain = feeds.values()
    for threads in (2, 3):
        got = run(path, f"--intra-op-threads={threads}", feeds=feeds)
        np.testing.assert_array_equal(got["sum"], x + planes.transpose(0, 2, 3, 1))
        np.testing.assert_array_equal(got["scaled"], planes * gain)
        np.testing.assert_array_equal(got["pooled"], planes.sum((1, 2)))
