# RUN: %python %s
"""Split variables are whole ones in a checkpoint, and no process needs the memory for all of them."""

import re

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool
from training import folder

# 40 MiB, in rows that no chunk or part divides evenly.
TABLE, ROWS = "tensor<10243x1021xf32>", "tensor<6x1021xf32>"
PROGRAM = scratch(
    ".mlir",
    f"""
func.func @init() {{
  %table = dtf.variable "table" : {TABLE}
  %x, %t = dtf.random_uniform seed 3 : {TABLE}
  %a = dtf.assign %table, %x : {TABLE}
  return
}}
func.func @main() -> ({ROWS}, tensor<1021xf32>) {{
  %table = dtf.variable "table" : {TABLE}
  %ids = dtf.constant dense<[10242, 0, 2560, 1027, 5121, 3414]> : tensor<6xi64>
  %all, %t = dtf.read %table : {TABLE}
  %rows = dtf.gather %all[%ids] axis 0 : ({TABLE}, tensor<6xi64>) -> {ROWS}
  %sums = dtf.reduce sum %all axes [0] : ({TABLE}) -> tensor<1021xf32>
  return %rows, %sums : {ROWS}, tensor<1021xf32>
}}
""",
)
want = run(PROGRAM, f"--logdir={(whole := folder())}")


def assert_same(got):
    np.testing.assert_array_equal(got["rows"], want["rows"])
    np.testing.assert_allclose(got["sums"], want["sums"], 1e-5)


CAP = "--memory-limit=30M"
with Cluster(ps=4, worker=3) as cluster:
    for job, addresses in cluster.addresses.items():
        for index in range(len(addresses)):
            cluster.start(job, index, CAP)
    live = [cluster.connect(), CAP]

    said = tool("dtf-run", PROGRAM, *live, f"--restore={whole}", status=1).stderr
    assert_mentions(said, "cannot restore 'table'", "memory")

    # The parts draw what the whole does, and are saved as it.
    by_rows, by_columns = folder(), folder()
    assert_same(run(PROGRAM, *live, "--split-variables", f"--logdir={by_rows}"))
    assert_same(run(PROGRAM, f"--restore={by_rows}"))
    for source in whole, by_rows:
        tool("dtf-run", cluster.connect(), "--reset")
        flags = ["--split-columns=table", f"--restore={source}"]
        assert_same(run(PROGRAM, *live, *flags, *[f"--logdir={by_columns}"] * (source == by_rows)))
    assert_same(run(PROGRAM, f"--restore={by_columns}"))

    # Damage at the very end is found before anything changes.
    tool("dtf-run", cluster.connect(), "--reset")
    (data,) = whole.glob("*-0.data-*")
    with data.open("r+b") as file:
        file.seek(10243 * 1021 * 4 - 1)
        file.write(b"\xff")
    flags = ["--split-variables", f"--restore={whole}/model.ckpt-0"]
    said = tool("dtf-run", PROGRAM, *live, *flags, status=1).stderr
    assert_mentions(said, "nothing was changed", "'table/part_0' (saved as 'table')", "checksum")
    assert not re.search("a variable of", tool("dtf-run", cluster.connect(), "--status").stdout)
