# Work on constants runs in the first step only, and its errors name their ops.
# RUN: %python %s

import json
import sys
from pathlib import Path

import numpy as np
from harness import assert_mentions, run, scratch, tool

FLAGS = sys.argv[1:]
TEXT = """
!m = tensor<2x2xf32>
func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %raw = dtf.constant dense<[[1.0, 4.0], [9.0, 16.0]]> : !m
  %roots = dtf.sqrt %raw : !m
  %w = dtf.scan sum %roots axis 0 : !m
  %p = dtf.matmul %x, %w : (tensor<?x2xf32>, !m) -> tensor<?x2xf32>
  %y = dtf.tanh %p : tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}
"""
PROGRAM = scratch(".mlir", TEXT)
feeds = {"x": np.array([[0.1, 0], [0, 0.1], [0.1, -0.1]], np.float32)}
expected = np.tanh(feeds["x"] @ [[1, 2], [4, 6]])


def traced(program, steps):
    """The text of the last step's spans."""
    trace = scratch(".json")
    [y] = run(program, f"--steps={steps}", f"--trace={trace}", *FLAGS, feeds=feeds).values()
    np.testing.assert_allclose(y, expected, rtol=1e-5)
    return str(json.loads(Path(trace).read_text()))


assert_mentions(traced(PROGRAM, 1), "scan", "matmul")
assert "matmul" in (later := traced(PROGRAM, 3)) and "scan" not in later, later

if not FLAGS:
    # A printed program means the same.
    lowered = tool("dtf-opt", PROGRAM, "--dtf-partition-pipeline", "--dtf-lowering-pipeline").stdout
    assert_mentions(lowered, "dtf.once")
    assert "scan" not in traced(scratch(".mlir", lowered), 3)

bad = TEXT.replace(
    "%w = dtf.scan sum %roots axis 0 : !m",
    """%rows = dtf.constant dense<[0, 2]> : tensor<2xi64>
       %picked = dtf.gather %roots[%rows] axis 0 : (!m, tensor<2xi64>) -> !m
       %w = dtf.neg %picked : !m""",
)
failure = tool("dtf-run", scratch(".mlir", bad), "--feed=x=[[1, 2]]", *FLAGS, status=1)
assert_mentions(failure.stderr, "'picked'")
