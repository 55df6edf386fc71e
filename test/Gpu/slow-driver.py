# A task stays alive, and serves its other clients, while its driver takes long. In all tests of this
# folder, the stand-in also aborts if a thread of the network calls it.
# RUN: %python %s %S/Inputs/train.mlir

import sys
import time

from harness import PATIENCE, Cluster, assert_mentions, run, scratch, tool
from standin import driver, kinds_of

TRAIN, PICKS = sys.argv[1], "--feed=picks=[3, 1, 4]"


def program(device):
    return scratch(
        ".mlir",
        f"""func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {{
          %square = dtf.matmul %x, %x on "/task:1/{device}" : tensor<2x2xf32>
          %y = dtf.neg %square on "/task:1/{device}" : tensor<2x2xf32>
          return %y : tensor<2x2xf32>
        }}""",
    )


def await_call(calls, line):
    deadline = time.monotonic() + PATIENCE
    while line not in calls():
        assert time.monotonic() < deadline, calls()
        time.sleep(0.02)


FEED = "--feed=x=[[1, 2], [3, 4]]"
ON_SECOND = scratch(".rules", "on /task:1/gpu:0")

# This driver never starts. One client waits for the list of GPUs, and another for its step.
with Cluster(worker=2) as cluster:
    cluster.start("worker", 0)
    with driver(slow_start=10**8) as calls:
        cluster.start("worker", 1)
    bundles = {device: scratch(".dtfb") for device in ("cpu:0", "gpu:0")}
    for device, bundle in bundles.items():
        flags = [f"--cluster={cluster.file}", "--cpu=portable", f"--gpus={int('gpu' in device)}"]
        tool("dtf-compile", program(device), *flags, "-o", bundle)
    listing = cluster.spawn("dtf-run", "--list-devices", cluster.connect(index=1))
    stepping = cluster.spawn("dtf-run", bundles["gpu:0"], FEED, cluster.connect())
    await_call(calls, "begin cuInit")
    assert run(bundles["cpu:0"], FEED, cluster.connect())["y"][0, 0] == -7
    assert_mentions(tool("dtf-run", "--status", cluster.connect(index=1)).stdout, "worker:1")
    assert listing.poll() is None and stepping.poll() is None
    said = tool("dtf-run", bundles["gpu:0"], FEED, cluster.connect(), "--timeout=0.2", status=1)
    assert_mentions(said.stderr, "exceeded its timeout")

# One that is only slow is waited for, by the caller's task and by another, over either transport.
for transport in ("auto", "grpc"):
    with Cluster(worker=2) as cluster, driver(slow_start=200, slow_work=5) as calls:
        for index in (0, 1):
            cluster.start("worker", index, f"--transport={transport}")
        assert run(program("gpu:0"), FEED, cluster.connect(), "--steps=3")["y"][0, 0] == -7
        flags = [f"--logdir={scratch('')}.logs", "--steps=3", "--placement-rules=" + ON_SECOND]
        tool("dtf-run", TRAIN, PICKS, cluster.connect(), *flags)
        assert_mentions(tool("dtf-run", "--status", cluster.connect(index=1)).stdout, "variable")
        tool("dtf-run", "--reset", cluster.connect(index=1))
        # Whoever waits for the GPU sleeps.
        assert kinds_of(calls())["wait"] > 0 == kinds_of(calls())["spin"], calls()
