# The steps of one run are a sequence, whose state grows on the task that computes it.
# RUN: %python %s

import tempfile

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """!rows = tensor<2x?xf32>
!sum = tensor<2xf32>
func.func @main(%x: !rows, %past: !rows, %sum: !sum) -> (!rows, !rows, !sum) {
  %column = dtf.expand_dims %sum axes [1] : (!sum) -> tensor<2x1xf32>
  %fresh = dtf.add %x, %column : (!rows, tensor<2x1xf32>) -> !rows
  %all = dtf.concat %past, %fresh axis 1 on "/task:1" : (!rows, !rows) -> !rows
  %y = dtf.neg %all : !rows
  %more = dtf.reduce sum %x axes [1] : (!rows) -> !sum
  %total = dtf.add %sum, %more : !sum
  return %y, %all, %total : !rows, !rows, !sum
}""",
)
CARRY = ["--carry=all=past", "--carry=total=sum"]
x = np.float32([[1, 2, 3], [4, 5, 6]])

with Cluster(worker=2) as cluster:
    cluster.start_all()
    # Each run starts afresh, and the longest outgrows its room several times.
    for steps in (1, 3, 500):
        got = run(PROGRAM, cluster.connect(), *CARRY, f"--steps={steps}", feeds={"x": x})
        assert list(got) == ["y"], got
        wanted = np.hstack([x + step * x.sum(1, keepdims=True) for step in range(steps)])
        np.testing.assert_array_equal(got["y"], -wanted)

with tempfile.TemporaryDirectory() as folder:
    job = ["--clear-devices", "--feed=x=[[1], [2]]", f"--logdir={folder}", "--steps=2"]
    refusal = tool("dtf-run", PROGRAM, *CARRY, *job, status=1).stderr
    assert_mentions(refusal, "a job cannot run an entry with --carry")

EXTEND = scratch(
    ".mlir",
    """!t = tensor<?x?xi32>
func.func @main(%base: !t, %rows: !t, %starts: tensor<?xi64>, %length: tensor<i64>) -> (!t, !t) {
  %first = dtf.extend %base, %rows at %starts : tensor<?xi64> length %length : !t
  %left = dtf.extend %first, %base : !t
  %right = dtf.extend %first, %rows : !t
  return %left, %right : !t, !t
}""",
)


def extend(rows="[[3, 4]]", starts="[0, 2]", length=3):
    feeds = {"base": "[[1, 2]]", "rows": rows, "starts": starts, "length": length}
    return [f"--feed={name}={value}" for name, value in feeds.items()]


# Only one of two users can have the room to spare.
got = run(EXTEND, *extend())
assert got["left"].tolist() == [[3, 2], [0, 0], [0, 4], [1, 2]], got
assert got["right"].tolist() == [[3, 2], [0, 0], [0, 4], [3, 4]], got

for flags, message in [
    (extend(rows="[[3]]"), "whose rows have another shape"),
    (extend(starts="[0]"), "there are 1 starts for"),
    (extend(starts="[0, 3]"), "1 rows from 3 on do not fit a length of 3"),
    (extend(starts="[-1, 0]"), "from -1 on"),
    (extend(length=2**62), "is not a possible shape"),
]:
    assert_mentions(tool("dtf-run", EXTEND, *flags, status=1).stderr, "'first'", message)
