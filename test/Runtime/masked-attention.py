# The gradients of attention under a select agree with NumPy, also for a query that sees no key, and
# with products in 16 bits around a softmax in f32.
# RUN: %python %s

import itertools
import re

import numpy as np
from harness import run, scratch, tool

PROGRAM = """!q = tensor<2x7x3x8xE>
!k = tensor<2x9x3x8xE>
!queries = tensor<2x3x7x8xE>
!keys = tensor<2x3x9x8xE>
!own = tensor<2x3x7x9xE>
!scores = tensor<2x3x7x9xf32>
func.func @main(%q: !q, %k: !k, %v: !keys, %dy: !q, %seen: !mask) -> (!q, !k, !keys) {
  %queries = dtf.transpose %q axes [0, 2, 1, 3] : (!q) -> !queries
  %keys = dtf.transpose %k axes [0, 2, 1, 3] : (!k) -> !keys
  %half = dtf.constant dense<0.5> : tensor<f32>
  %far = dtf.constant dense<-1.0e38> : tensor<f32>
  %product = dtf.matmul %queries, %keys transposed : (!queries, !keys) -> !own
  %scores = dtf.cast %product : (!own) -> !scores
  %scaled = dtf.mul %scores, %half : (!scores, tensor<f32>) -> !scores
  %masked = dtf.select %seen, %scaled, %far : (!mask, !scores, tensor<f32>) -> !scores
  %weights = dtf.softmax %masked : !scores
  %rounded = dtf.cast %weights : (!scores) -> !own
  %mixed = dtf.matmul %rounded, %v : (!own, !keys) -> !queries
  %y = dtf.transpose %mixed axes [0, 2, 1, 3] : (!queries) -> !q
  %loss = dtf.mul %y, %dy : !q
  %dq, %dk, %dv = dtf.gradients %loss by(%q, %k, %v) : (!q, !q, !k, !keys) -> (!q, !k, !keys)
  return %dq, %dk, %dv : !q, !k, !keys
}"""

rng = np.random.default_rng(0)
for shape, (bits, tolerance) in itertools.product(
    [(7, 9), (2, 1, 1, 9), (2, 1, 7, 1), (2, 3, 7, 9)], [(32, 2e-5), (16, 1e-2)]
):
    shapes = [(2, 7, 3, 8), (2, 9, 3, 8), (2, 3, 9, 8), (2, 7, 3, 8)]
    q, k, v, dy = (rng.standard_normal(each).astype(f"float{bits}") for each in shapes)
    seen = rng.random(shape) < 0.6
    seen[1] = False
    text = PROGRAM.replace("xE>", f"xf{bits}>")
    if bits == 32:
        text = re.sub(".* dtf.cast .*", "", text)
        text = text.replace("%product", "%scores").replace("%rounded", "%weights")
    path = scratch(".mlir", f"!mask = tensor<{'x'.join(map(str, shape))}xi1>\n{text}")
    assert "dtf.attention_gradient" in tool("dtf-opt", path, "--dtf-partition-pipeline").stdout
    got = run(path, feeds={"q": q, "k": k, "v": v, "dy": dy, "seen": seen})

    scores = np.where(seen, 0.5 * np.einsum("bthd,bshd->bhts", np.float64(q), k), -1e38)
    p = np.exp(scores - scores.max(3, keepdims=True))
    p /= p.sum(3, keepdims=True)
    dp = np.einsum("bthd,bhsd->bhts", np.float64(dy), v)
    ds = 0.5 * seen * p * (dp - (p * dp).sum(3, keepdims=True))
    wanted = {
        "dq": np.einsum("bhts,bshd->bthd", ds, k),
        "dq:1": np.einsum("bhts,bthd->bshd", ds, q),
        "dq:2": np.einsum("bhts,bthd->bhsd", p, dy),
    }
    for name, value in wanted.items():
        np.testing.assert_allclose(
            got[name], value, atol=tolerance, err_msg=f"{name} under {shape}"
        )
