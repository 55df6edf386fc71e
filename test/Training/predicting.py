# A prediction covers every row, and never comes from a bundle's initial values by accident.
# RUN: %python %s

import numpy as np
from harness import assert_mentions, run, scratch, tool
from training import DATA, MODEL, folder, train

TEXT = """
func.func @main(%x: tensor<ROWSx2xf32>) -> (tensor<ROWSx2xf32>, tensor<f32>) {
  %y = dtf.add %x, %x : tensor<ROWSx2xf32>
  %sum = dtf.reduce sum %x axes [0, 1] : (tensor<ROWSx2xf32>) -> tensor<f32>
  return %y, %sum : tensor<ROWSx2xf32>, tensor<f32>
}"""
OPEN, FIXED = (scratch(".mlir", TEXT.replace("ROWS", rows)) for rows in ("?", "4"))
x = np.arange(20, dtype="f").reshape(10, 2)

for size in (1, 4, 10, 64):
    got = run(OPEN, f"--batch-size={size}", feeds={"x": x})
    np.testing.assert_array_equal(got["y"], 2 * x)
    assert list(got["sum"]) == [x[first : first + size].sum() for first in range(0, 10, size)]

# Where the batch has a fixed size, the last is filled up, which must show in no result.
np.testing.assert_array_equal(run(FIXED, "--batch-size=4", "--fetch=y", feeds={"x": x})["y"], 2 * x)
np.save(rows := scratch(".npy"), x)
said = tool("dtf-run", FIXED, "--batch-size=4", f"--feed=x={rows}", status=1).stderr
assert_mentions(said, "fetch 'sum' is of a whole batch", "only 2 rows")

RAGGED = scratch(
    ".mlir",
    """
func.func @main(%x: tensor<?x2xf32>) -> tensor<?x?xf32> {
  %y = dtf.matmul %x, %x transposed : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}""",
)
said = tool("dtf-run", RAGGED, "--batch-size=4", f"--feed=x={rows}", status=1).stderr
assert_mentions(said, "fetch 'y'", "f32[4, 4]", "f32[2, 2]", "cannot be joined")

train(f"--logdir={(logdir := folder())}", "--steps=3")
for choice in ([], ["--entry=weights"]):
    tool("dtf-compile", MODEL, *choice, "--cpu=native", "-o", bundle := scratch(".dtfb"))
    for flags in ([], [f"--logdir={folder()}"]):
        said = tool("dtf-run", bundle, "--entry=weights", *flags, status=1).stderr
        assert_mentions(said, "that 'main' trains", "no trained values", "--restore")
    assert run(bundle, "--entry=weights", f"--restore={logdir}")["count"] == 3
    assert run(bundle, "--entry=weights", "--init=init")["count"] == 0
    if not choice:
        run(bundle, DATA, "--batch-size=4")
