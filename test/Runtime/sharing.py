# Tasks keep state for all their clients, and tensors of any size travel whole.
# RUN: %python %s

import json
import os

import numpy as np
from harness import PATIENCE, Cluster, assert_mentions, run, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """
!counts = tensor<5000xi64>
func.func @init() {
  %variable = dtf.variable "counts" on "/job:ps" : !counts
  %zeros = dtf.constant dense<0> : !counts
  dtf.assign %variable, %zeros : !counts
  return
}
func.func @main() -> (!counts, !counts) {
  %variable = dtf.variable "counts" on "/job:ps" : !counts
  %one = dtf.constant dense<1> : !counts
  %before, %first = dtf.read %variable : !counts
  dtf.assign_add %variable, %one : !counts
  %after, %second = dtf.read %variable : !counts
  return %before, %after : !counts, !counts
}
func.func @clash() -> tensor<f32> {
  %variable = dtf.variable "counts" on "/job:ps" : tensor<f32>
  %x, %done = dtf.read %variable : tensor<f32>
  return %x : tensor<f32>
}
func.func @relay(%x: tensor<?xf32>, %s: tensor<?x!dtf.string>) -> (tensor<?xf32>, tensor<?x!dtf.string>) {
  %there = dtf.neg %x on "/job:ps" : tensor<?xf32>
  %y = dtf.abs %there on "/job:worker/task:1" : tensor<?xf32>
  %t = dtf.concat %s, %s axis 0 on "/job:ps" : (tensor<?x!dtf.string>, tensor<?x!dtf.string>) -> tensor<?x!dtf.string>
  return %y, %t : tensor<?xf32>, tensor<?x!dtf.string>
}
func.func @draw() -> (tensor<8xf32>, tensor<8xf32>) {
  %a, %first = dtf.random_uniform on "/job:ps" : tensor<8xf32>
  %b, %second = dtf.random_uniform on "/job:worker/task:1" : tensor<8xf32>
  return %a, %b : tensor<8xf32>, tensor<8xf32>
}
""",
)

with Cluster(ps=1, worker=2) as cluster:
    cluster.start("ps")
    # One bundle serves each worker as the caller, and no update is lost between them.
    bundle = scratch(".dtfb")
    tool(
        "dtf-compile",
        PROGRAM,
        "--entry=main",
        f"--cluster={cluster.file}",
        "--job_name=worker",
        "-o",
        bundle,
    )
    as_task = (f"--cluster={cluster.file}", "--job_name=worker")
    run(PROGRAM, *as_task, "--task_index=0", "--entry=init")
    workers = [
        cluster.spawn("dtf-run", bundle, *as_task, f"--task_index={i}", "--steps=500")
        for i in (0, 1)
    ]
    assert [worker.wait(PATIENCE) for worker in workers] == [0, 0]

    # TF_CONFIG names the cluster and the task. A snapshot does not see the later update.
    config = json.dumps({"cluster": cluster.addresses, "task": {"type": "worker", "index": 1}})
    tool(
        "dtf-run",
        bundle,
        f"--output={(output := scratch('.npz'))}",
        env={**os.environ, "TF_CONFIG": config},
    )
    assert (np.load(output)["before"] == 1000).all() and (np.load(output)["after"] == 1001).all()

    cluster.start("worker", 0)
    cluster.start("worker", 1)
    assert (run(PROGRAM, cluster.connect(), "--init=init", "--steps=3")["after"] == 3).all()
    error = tool("dtf-run", PROGRAM, cluster.connect(), "--entry=clash", status=1).stderr
    assert_mentions(error, "'counts'", "i64[5000]", "f32[]")

    for size in (0, 3, 3_000_001):
        x = np.arange(size, dtype=np.float32)
        strings = np.array([b"", b"a\0b", b"x" * 9000][:size], "S9000")
        results = run(PROGRAM, cluster.connect(), "--entry=relay", feeds={"x": x, "s": strings})
        assert np.array_equal(results["y"], x) and list(results["t"]) == list(strings) * 2

    # Without a seed, each task and each client draws its own numbers.
    draws = [
        value
        for _ in range(2)
        for value in run(PROGRAM, cluster.connect(), "--entry=draw").values()
    ]
    assert len({value.tobytes() for value in draws}) == 4
