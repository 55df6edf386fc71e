# A mask that is built from positions becomes `causal` exactly when it is that, and attention and its
# gradient agree with NumPy either way.
# RUN: %python %s

import itertools

import numpy as np
from harness import run, scratch, tool

ATTENTION = """
  %far = dtf.constant dense<-1.0e38> : tensor<f32>
  %scores = dtf.matmul %q, %k transposed : (!q, !k) -> !scores
  %masked = dtf.select %seen, %scores, %far : (!mask, !scores, tensor<f32>) -> !scores
  %weights = dtf.softmax %masked : !scores
  %y = dtf.matmul %weights, %v : (!scores, !k) -> !q
  %loss = dtf.mul %y, %dy : !q
  %dq, %dk, %dv = dtf.gradients %loss by(%q, %k, %v) : (!q, !q, !k, !k) -> (!q, !k, !k)
  return %y, %dq, %dk, %dv : !q, !q, !k, !k
}"""
COUNTED = """
  %line = dtf.iota : tensor<QUERIESxi32>
  %row = dtf.reshape %line : (tensor<QUERIESxi32>) -> !rows
  %column = dtf.iota : !columns"""
SUMMED = """
  %ones = dtf.constant dense<1> : !rows
  %row = dtf.scan sum %ones axis 0 : !rows
  %more = dtf.constant dense<1> : !columns
  %column = dtf.scan sum %more axis 0 : !columns"""
COMPARED = """
  %shift = dtf.constant dense<SHIFT> : tensor<i32>
  %last = dtf.add %row, %shift : (!rows, tensor<i32>) -> !rows
  %seen = dtf.compare HOW %column, %last : (!columns, !rows) -> !mask"""
NEGATED = COMPARED.replace("%seen", "%hidden") + "\n  %seen = dtf.not %hidden : !mask"
BAND = """
  %shift = dtf.constant dense<SHIFT> : tensor<i32>
  %below = dtf.sub %row, %column : (!rows, !columns) -> !distances
  %above = dtf.neg %below : !distances
  %near = dtf.compare HOW %above, %shift : (!distances, tensor<i32>) -> !mask
  %no = dtf.constant dense<false> : !mask
  %inside = dtf.or %no, %near : !mask
  %one = dtf.constant dense<1.0> : tensor<f32>
  %zero = dtf.constant dense<0.0> : tensor<f32>
  %band = dtf.select %inside, %one, %zero : (!mask, tensor<f32>, tensor<f32>) -> !numbers
  %seen = dtf.cast %band : (!numbers) -> !mask"""
COMPARISONS = {"le": np.less_equal, "lt": np.less, "ge": np.greater_equal, "gt": np.greater}


def program(queries, keys, mask):
    both = f"{queries}x{keys}"
    return f"""!q = tensor<2x2x{queries}x8xf32>
!k = tensor<2x2x{keys}x8xf32>
!scores = tensor<2x2x{both}xf32>
!mask = tensor<{both}xi1>
!distances = tensor<{both}xi32>
!numbers = tensor<{both}xf32>
!rows = tensor<{queries}x1xi32>
!columns = tensor<{keys}xi32>
func.func @main(%q: !q, %k: !k, %v: !k, %dy: !q) -> (!q, !q, !k, !k) {{
{mask.replace("QUERIES", str(queries))}{ATTENTION}"""


def masks(queries, keys, how, shift):
    seen = COMPARISONS[how](np.arange(keys), np.arange(queries)[:, None] + shift)
    for text in (COUNTED + COMPARED, SUMMED + NEGATED, COUNTED + BAND):
        yield text.replace("HOW", how).replace("SHIFT", str(shift)), seen ^ ("%hidden" in text)
    yield f"%seen = dtf.constant dense<{str(seen.tolist()).lower()}> : !mask", seen


rng = np.random.default_rng(0)
found = 0
for (queries, keys), how, off in itertools.product([(9, 9), (5, 9), (9, 5)], COMPARISONS, [0, 1]):
    for mask, seen in masks(queries, keys, how, keys - queries + off):
        path = scratch(".mlir", program(queries, keys, mask))
        is_causal = queries <= keys and np.array_equal(seen, np.tri(queries, keys, keys - queries))
        optimized = tool("dtf-opt", path, "--dtf-partition-pipeline").stdout
        assert (" causal " in optimized) == is_causal, optimized
        found += is_causal
        if not is_causal and rng.random() < 0.9:
            continue
        q, k, v, dy = (rng.standard_normal((2, 2, n, 8)) for n in (queries, keys, keys, queries))
        feeds = {"q": q, "k": k, "v": v, "dy": dy}
        got = run(path, feeds={name: np.float32(x) for name, x in feeds.items()})
        scores = np.where(seen, q @ k.swapaxes(2, 3), -1e38)
        p = np.exp(scores - scores.max(3, keepdims=True))
        p /= p.sum(3, keepdims=True)
        dp = dy @ v.swapaxes(2, 3)
        ds = seen * p * (dp - (p * dp).sum(3, keepdims=True))
        wanted = {
            "y": p @ v,
            "dq": ds @ k,
            "dq:1": ds.swapaxes(2, 3) @ q,
            "dq:2": p.swapaxes(2, 3) @ dy,
        }
        for name, value in wanted.items():
            np.testing.assert_allclose(got[name], value, atol=5e-5, err_msg=f"{name} under {mask}")
assert found == 16
