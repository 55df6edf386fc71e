# What is printed to a closed standard stream ends up in no file and no connection.
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %python %s

import os
import sys

import numpy as np
from harness import Cluster, assert_mentions, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %y = dtf.neg %x on "/job:ps" : tensor<f32>
  dtf.print "a line that must go nowhere"
  dtf.print "and one on the ps" on "/job:ps"
  return %y : tensor<f32>
}
""",
)
EMBEDDED = """
import contextlib, os, sys
import dtf
with dtf.Task(sys.argv[2], "ps:0"), dtf.Task(sys.argv[2], "worker:0") as task:
    entry = dtf.Session(task).load(sys.argv[1])
    for _ in range(20):
        assert entry.run({"x": 1})["y"] == -1
        for stream in 1, 2:
            with contextlib.suppress(OSError):
                os.write(stream, b"the host prints too")
    assert all(os.readlink(f"/proc/self/fd/{stream}") == "/dev/null" for stream in (1, 2))
"""


def closing(*streams):
    return {"preexec_fn": lambda: [os.close(stream) for stream in streams]}


cluster = Cluster(ps=1, worker=1)
CLUSTER = f"--cluster={cluster.file}"
tool("dtf-compile", PROGRAM, CLUSTER, "-o", bundle := scratch(".dtfb"), **closing(0, 1, 2))
RUN = ["dtf-run", bundle, CLUSTER, "--feed=x=1", "--steps=20"]
for streams in (0, 1, 2), (1,), (2,):
    tool(*RUN, f"--output={(output := scratch('.npz'))}", **closing(*streams))
    assert np.load(output)["y"] == -1
tool(sys.executable, "-c", EMBEDDED, bundle, cluster.text, **closing(0, 1, 2))

# A result that has nowhere to go is a failure.
for command in RUN, [*RUN, "--output=/dev/stdout"], ["dtf-opt", PROGRAM]:
    assert_mentions(tool(*command, status=1, **closing(1)).stderr, "cannot write")
assert_mentions(tool("dtf-opt", status=1, **closing(0)).stderr, "cannot read")
