# A key gives the same numbers on a GPU as on a CPU, in every step, and bits stay as they are.
# RUN: %python %s

import numpy as np
from harness import run, scratch
from standin import ON_CPU, driver, kinds_of

PROGRAM = scratch(
    ".mlir",
    """!x = tensor<5x7xf32>
    func.func @main(%key: tensor<3xi64>) -> (!x, !x, tensor<5x7xi32>) {
      %uniform, %t0 = dtf.random_uniform key %key : !x
      %normal, %t1 = dtf.random_truncated_normal key %key : !x
      %bits = dtf.bitcast %uniform : (!x) -> tensor<5x7xi32>
      return %uniform, %normal, %bits : !x, !x, tensor<5x7xi32>
    }""",
)
feeds = {"key": np.array([-7, 2**40, 9])}
wanted = run(PROGRAM, ON_CPU, feeds=feeds)
with driver() as calls:
    got = run(PROGRAM, "--steps=3", feeds=feeds)
assert kinds_of(calls())["launch"] >= 3
np.testing.assert_array_equal(got["uniform"], wanted["uniform"])
np.testing.assert_array_equal(got["bits"], wanted["uniform"].view("i4"))
np.testing.assert_allclose(got["normal"], wanted["normal"], atol=1e-5)
