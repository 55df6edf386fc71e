"""Feeds, sends, fetches, saves and restores a tensor of more than 2 GiB. It needs 14 GiB of memory."""

import numpy as np
from harness import Cluster, run, scratch, tool
from training import folder

PROGRAM = scratch(
    ".mlir",
    """
!bytes = tensor<?xui8>
func.func @keep(%x: !bytes) {
  %v = dtf.variable "v" on "/job:ps" : !bytes
  dtf.assign %v, %x : !bytes
  return
}
func.func @give() -> !bytes {
  %v = dtf.variable "v" on "/job:ps" : !bytes
  %x, %read = dtf.read %v : !bytes
  %y = dtf.not %x : !bytes
  return %y : !bytes
}
""",
)

x = np.resize(np.arange(251, dtype=np.uint8), (1 << 31) + 12345)
np.save(path := scratch(".npy"), x)
with Cluster(ps=1, worker=1) as cluster:
    cluster.start("ps", 0, "--transport=grpc")
    cluster.start("worker")
    logdir = folder()
    tool(
        "dtf-run",
        PROGRAM,
        cluster.connect(),
        "--entry=keep",
        f"--feed=x={path}",
        f"--logdir={logdir}",
    )
with Cluster(ps=1, worker=1) as cluster:
    y = run(PROGRAM, f"--cluster={cluster.file}", "--entry=give", f"--restore={logdir}")["y"]
assert np.array_equal(np.invert(y, out=y), x)
print("passed")
