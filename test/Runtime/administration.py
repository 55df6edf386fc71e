# Namespaces, --status, --reset, --shutdown, and what bounds a task's memory.
# RUN: %python %s

import json
import re
from pathlib import Path

import numpy as np
from harness import PATIENCE, Cluster, assert_mentions, run, scratch, tool
from training import wait_until

PROGRAM = scratch(
    ".mlir",
    """
!n = tensor<i64>
!block = tensor<?xf32>
!queue = !dtf.queue<!n>
func.func @set(%x: !n) {
  %v = dtf.variable "v" on "/job:ps" : !n
  dtf.assign %v, %x : !n
  return
}
func.func @get() -> !n {
  %v = dtf.variable "v" on "/job:ps" : !n
  %x, %read = dtf.read %v : !n
  return %x : !n
}
func.func @give(%x: tensor<?xi64>) {
  %q = dtf.queue "q" on "/job:ps" : !queue
  dtf.enqueue many %q(%x : tensor<?xi64>) : !queue
  return
}
// The ps takes one block for each item of the queue, however fast the worker makes them.
func.func @flood(%turns: !n, %size: !n) -> !n {
  %q = dtf.queue "q" on "/job:ps" : !queue
  %zero = dtf.constant dense<0> : !n
  %one = dtf.constant dense<1> : !n
  %done = dtf.while(%zero) : (!n) -> !n {
  ^bb0(%i: !n):
    %goes_on = dtf.compare lt %i, %turns : (!n, !n) -> tensor<i1>
    dtf.condition(%goes_on) %i : !n
  } do {
  ^bb0(%i: !n):
    %block, %drawn = dtf.random_uniform sizes(%size) : !block
    %item, %taken = dtf.dequeue %q : !queue -> !n
    %sum = dtf.reduce sum %block axes [0] on "/job:ps" : (!block) -> tensor<f32>
    %awaited = dtf.await %sum on "/job:ps" : tensor<f32>
    %next = dtf.add %i, %one : !n
    dtf.yield %next : !n
  }
  return %done : !n
}
func.func @on_ps(%size: !n) -> tensor<f32> {
  %block, %drawn = dtf.random_uniform sizes(%size) on "/job:ps" : !block
  %top = dtf.reduce max %block axes [0] on "/job:ps" : (!block) -> tensor<f32>
  return %top : tensor<f32>
}
func.func @to_ps(%x: !block) -> !block {
  %y = dtf.neg %x on "/job:ps" : !block
  return %y : !block
}
""",
)

for transport in ("auto", "grpc"):
    with Cluster(ps=1, worker=2) as cluster:
        ps = cluster.start("ps", 0, "--memory-limit=64M", f"--transport={transport}")
        worker = cluster.start("worker")

        def entry(name, *flags, cluster=cluster):
            return [PROGRAM, cluster.connect(), f"--entry={name}", *flags]

        def status(*flags, cluster=cluster):
            return tool(
                "dtf-run", cluster.connect(), "--status", "--peer-timeout=0.3", *flags
            ).stdout

        tool("dtf-run", *entry("set", "--feed=x=1"))
        tool("dtf-run", *entry("set", "--feed=x=2", "--namespace=b"))
        assert (run(*entry("get"))["x"], run(*entry("get", "--namespace=b"))["x"]) == (1, 2)
        assert_mentions(
            status(),
            "\n  'v': a variable of i64[]; 8 B",
            "[b] 'v'",
            "in memory, 1 connections",
            ": down\n",
        )
        assert "\n  'v'" not in status("--namespace=b")
        assert ("dtf-link" in Path(f"/proc/{ps.pid}/maps").read_text()) == (transport == "auto")

        # 400 blocks of 1 MiB are far more than the ps may hold.
        flood = cluster.spawn("dtf-run", *entry("flood", "--feed=turns=400", "--feed=size=262144"))
        wait_until(lambda: "its receiver to catch up" in status())
        assert re.search(
            r"a step of worker:0, .* s old: 'item' .* waits for 'q', with 0 items", status()
        )
        tool("dtf-run", *entry("give", f"--feed=x={list(range(400))}"))
        assert flood.communicate(timeout=PATIENCE)[0] == "done = 400\n"

        said = tool("dtf-run", *entry("on_ps", "--feed=size=20000000"), status=1).stderr
        assert_mentions(said, "'block'", "out of memory")
        np.save(large := scratch(".npy"), np.zeros(20_000_000, np.float32))
        said = tool("dtf-run", *entry("to_ps", f"--feed=x={large}"), status=1).stderr
        assert_mentions(said, "ps:0 cannot receive", "out of memory")
        x = np.arange(3_000_001, dtype=np.float32)
        assert np.array_equal(run(*entry("to_ps"), feeds={"x": x})["y"], -x)

        trace = scratch(".json")
        said = tool(
            "dtf-run", *entry("on_ps", "--feed=size=100000", "--benchmark", f"--trace={trace}")
        ).stderr
        assert re.search(
            r"median [\d.]+ [um]s, p99 .*\n.*costliest.*\n.*%  \w+ '(block|top)'", said
        ), said
        events = json.loads(Path(trace).read_text())["traceEvents"]
        tasks = {event["args"]["name"]: event["pid"] for event in events if event["ph"] == "M"}
        kinds = {
            (event["pid"], event["cat"], event["ph"]) for event in events if event["ph"] != "M"
        }
        assert {
            (tasks["ps:0"], "kernel", "X"),
            (tasks["ps:0"], "transfer", "X"),
            (tasks["worker:0"], "transfer", "e"),
        } <= kinds

        other = cluster.start("worker", 1)
        tool("dtf-run", cluster.connect(), "--reset", "--namespace=b")
        assert "[b]" not in status() and run(*entry("get"))["x"] == 1
        tool("dtf-run", cluster.connect(), "--shutdown")
        assert [task.wait(PATIENCE) for task in (ps, worker, other)] == [0, 0, 0]
