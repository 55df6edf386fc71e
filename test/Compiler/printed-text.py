# What dtf-opt prints without locations gives the same results as what it read.
# RUN: %python %s

import numpy as np
from harness import run, scratch, tool

# The two calls share a stream, and so do the two ops that are given one name.
PROGRAM = """
!v = tensor<3xf32>
func.func private @draw() -> !v {
  %n, %drawn = dtf.random_normal seed 7 : !v
  return %n : !v
}
func.func @main() -> (!v, !v, !v {dtf.name = "c"}, !v {dtf.name = "d"}, !v) {
  %a = func.call @draw() : () -> !v
  %b = func.call @draw() : () -> !v
  %c:2 = dtf.random_normal seed 7 : !v loc("twin")
  %d:2 = dtf.random_normal seed 7 : !v loc("twin")
  %e:2 = dtf.random_normal seed 7 : !v
  return %a, %b, %c, %d, %e : !v, !v, !v, !v, !v
}"""
program = scratch(".mlir", PROGRAM)
expected = run(program)
first, second = expected["e"], expected["b"]
assert (first != second).all()
np.testing.assert_array_equal(list(expected.values()), [first, second, first, second, first])

for passes in ([], ["--inline"], ["--dtf-partition-pipeline"]):
    text = tool("dtf-opt", program, *passes).stdout
    assert "loc(" not in text
    np.testing.assert_equal(run(scratch(".mlir", text)), expected, str(passes))
