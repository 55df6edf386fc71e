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
    assert got["sum"].shape == () and got["sum"] == x.sum()

# What is a sum, a mean or an extreme over a batch's rows is one over all of them.
METRICS = scratch(
    ".mlir",
    """
!x = tensor<?x2xf32>
!f = tensor<f32>
func.func private @total(%x: !x) -> !f {
  %sum = dtf.reduce sum %x axes [0, 1] : (!x) -> !f
  return %sum : !f
}
func.func @main(%x: !x) -> (tensor<2xf32>, !f, !f, !f, tensor<i64>, !f, !f) {
  %columns = dtf.reduce mean %x axes [0] : (!x) -> tensor<2xf32>
  %sum = call @total(%x) : (!x) -> !f
  %rows = dtf.dim %x axis 0 : !x
  %count = dtf.cast %rows : (tensor<i64>) -> !f
  %mean = dtf.div %sum, %count : !f
  %three = dtf.constant dense<3.0> : !f
  %loss = dtf.add %mean, %three : !f
  %most = dtf.reduce max %x axes [0, 1] : (!x) -> !f
  %least = dtf.reduce min %x axes [0, 1] : (!x) -> !f
  %root = dtf.sqrt %mean : !f
  %offset = dtf.add %sum, %three : !f
  return %columns, %loss, %most, %least, %rows, %root, %offset : tensor<2xf32>, !f, !f, !f, tensor<i64>, !f, !f
}""",
)
tool("dtf-compile", METRICS, "--cpu=native", "-o", compiled := scratch(".dtfb"))
batches = np.split(x, [4, 8])
wanted = {
    "columns": x.mean(0), "loss": x.sum(1).mean() + 3, "most": 19, "least": 0, "rows": 10,
    # These are not, so each batch has its own.
    "root": [each.sum(1).mean() ** 0.5 for each in batches], "offset": [each.sum() + 3 for each in batches],
}  # fmt: skip
for program in METRICS, compiled:
    got = run(program, "--batch-size=4", feeds={"x": x})
    for name, value in wanted.items():
        assert got[name].shape == np.shape(value) and np.allclose(got[name], value), (
            name,
            got[name],
        )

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
