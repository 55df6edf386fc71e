# A sparse update takes a row's repetitions in turn. Were it to pass over all the rows for each, the
# last case here would never end.
# RUN: %python %s

import numpy as np
from harness import run, scratch

PROGRAM = """
!table = tensor<5x{width}xf64>
!rows = tensor<{count}x{width}xf64>
func.func @main(%ids: tensor<{count}xi32>, %given: tensor<{given}xf64>) -> (!table, !rows) {{
  %v = dtf.variable "v" : !table
  %ones = dtf.constant dense<1.0> : !table
  dtf.assign %v, %ones : !table
  %half = dtf.constant dense<0.5> : tensor<f64>
  {prepare}
  %rows, %done = dtf.update %v rows(%ids : tensor<{count}xi32>) : !table {{
  ^bb0(%old: !rows):
    %kept = dtf.mul %old, %half : (!rows, tensor<f64>) -> !rows
    %new = dtf.add %kept, %g : (!rows, tensor<{shape}xf64>) -> !rows
    dtf.yield %new : !rows
  }}
  %all, %read = dtf.read %v : !table
  return %all, %rows : !table, !rows
}}
"""
random = np.random.default_rng(0)


def check(
    count: int, width: int, given: tuple[int, ...], is_open: bool = False, flips: bool = False
) -> None:
    """`given` is the shape of the gradient, which broadcasts to the rows."""
    ids, gradient = random.integers(0, 3, count, np.int32), random.normal(size=given)
    sizes = ["?" if is_open and axis == 0 else str(size) for axis, size in enumerate(given)]
    fed, shape = "x".join(sizes), "x".join(sizes[::-1] if flips else sizes)
    op = "transpose %given axes [1, 0]" if flips else "abs %given"
    text = PROGRAM.format(
        count="?" if is_open else count,
        width=width,
        given=fed,
        shape=shape,
        prepare=f"%g = dtf.{op} : (tensor<{fed}xf64>) -> tensor<{shape}xf64>",
    )
    table, rows = run(scratch(".mlir", text), feeds={"ids": ids, "given": gradient}).values()
    wanted = np.ones((5, width))
    terms = np.broadcast_to(gradient.T if flips else abs(gradient), (count, width))
    # Earlier turns have been halved beyond recognition.
    for row, term in zip(ids[-1000:], terms[-1000:], strict=True):
        wanted[row] = wanted[row] / 2 + term
    np.testing.assert_allclose(table, wanted, rtol=1e-12)
    np.testing.assert_array_equal(rows, table[ids])


check(9, 9, (9, 9))
check(9, 9, (9,))
check(9, 70, (9, 1))
check(9, 3, (1, 3), is_open=True)
check(9, 3, (9, 3), is_open=True)
check(1, 3, (1, 3))
check(1_000_000, 2, (2, 1_000_000), flips=True)
