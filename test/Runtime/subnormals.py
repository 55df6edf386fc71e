# Arithmetic takes subnormal floats for 0: on every thread, in products, and in constants.
# RUN: %python %s

import numpy as np
from harness import run, scratch

PROGRAM = """
!m = tensor<600x600xf32>
!s = tensor<f32>
func.func @main(%x: !m, %y: tensor<f64>) -> (!m, !m, tensor<f64>, !s, tensor<i1>, !s) {
  %squares = dtf.mul %x, %x : !m
  %product = dtf.matmul %x, %x : !m
  %wide = dtf.mul %y, %y : tensor<f64>
  %small = dtf.constant dense<1.0e-21> : !s
  %folded = dtf.mul %small, %small : !s
  %tiny = dtf.constant dense<1.0e-40> : !s
  %zero = dtf.constant dense<0.0> : !s
  %is_positive = dtf.compare gt %tiny, %zero : (!s, !s) -> tensor<i1>
  return %squares, %product, %wide, %folded, %is_positive, %tiny
      : !m, !m, tensor<f64>, !s, tensor<i1>, !s
}"""
feeds = {"x": np.full((600, 600), 1e-21, np.float32), "y": np.float64(1e-160)}
results = run(scratch(".mlir", PROGRAM), "--intra-op-threads=3", feeds=feeds)
# What is only moved stays as it is.
assert results.pop("tiny") == np.float32(1e-40)
for name, value in results.items():
    assert not value.any(), name
