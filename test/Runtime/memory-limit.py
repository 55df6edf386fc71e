# Whatever a program piles up counts toward --memory-limit, and a full task can still be emptied.
# RUN: %python %s

import re
from pathlib import Path

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """
!n = tensor<i64>
!ns = tensor<?xi64>
!text = tensor<!dtf.string>
!texts = tensor<?x!dtf.string>
!list = tensor<?x!dtf.box>
!numbers = !dtf.table<i64, !n>
!words = !dtf.table<!dtf.string, !text>

func.func @small(%count: !n) {
  %q = dtf.queue "small" : !dtf.queue<tensor<?xf32>>
  %x, %drawn = dtf.random_uniform sizes(%count) : tensor<?xf32>
  dtf.enqueue %q(%x : tensor<?xf32>) : !dtf.queue<tensor<?xf32>>
  return
}
func.func @take() -> tensor<?xf32> {
  %q = dtf.queue "small" : !dtf.queue<tensor<?xf32>>
  %x, %taken = dtf.dequeue %q : !dtf.queue<tensor<?xf32>> -> tensor<?xf32>
  return %x : tensor<?xf32>
}
// Its items share one buffer, and each takes far more than its element.
func.func @items(%count: !n) {
  %q = dtf.queue "items" : !dtf.queue<!n>
  %all = dtf.iota sizes(%count) : !ns
  dtf.enqueue many %q(%all : !ns) : !dtf.queue<!n>
  return
}
func.func @strings(%count: !n) -> !n {
  %all = dtf.iota sizes(%count) : !ns
  %texts = dtf.to_string %all, "%999d" : (!ns) -> !texts
  %distinct, %positions = dtf.unique %texts : (!texts) -> (!texts, !ns)
  %size = dtf.dim %distinct axis 0 : !texts
  return %size : !n
}
func.func @copies(%count: !n) -> !texts {
  %text = dtf.to_string %count, "%999d" : (!n) -> !text
  %all = dtf.iota sizes(%count) : !ns
  %digits = dtf.to_string %all, "%d" : (!ns) -> !texts
  %texts = dtf.join_strings %text, %digits : (!text, !texts) -> !texts
  return %texts : !texts
}
func.func @numbers(%count: !n) -> !n {
  %t = dtf.table "numbers" : !numbers
  %first, %before = dtf.count %t : !numbers
  %offsets = dtf.iota sizes(%count) : !ns
  %keys = dtf.add %offsets, %first : (!ns, !n) -> !ns
  dtf.insert %t[%keys], %offsets : !numbers, !ns, !ns
  %size, %after = dtf.count %t : !numbers
  return %size : !n
}
func.func @words(%count: !n) -> !n {
  %t = dtf.table "words" : !words
  %first, %before = dtf.count %t : !words
  %offsets = dtf.iota sizes(%count) : !ns
  %numbers = dtf.add %offsets, %first : (!ns, !n) -> !ns
  %keys = dtf.to_string %numbers, "%500d" : (!ns) -> !texts
  dtf.insert %t[%keys], %keys : !words, !texts, !texts
  %size, %after = dtf.count %t : !words
  return %size : !n
}
func.func @list(%count: !n) -> !n {
  %empty = dtf.list : !list
  %zero = dtf.constant dense<0> : !n
  %turns, %all = dtf.while(%zero, %empty) : (!n, !list) -> (!n, !list) {
  ^bb0(%i: !n, %list: !list):
    %more = dtf.compare lt %i, %count : (!n, !n) -> tensor<i1>
    dtf.condition(%more) %i, %list : !n, !list
  } do {
  ^bb0(%i: !n, %list: !list):
    %one = dtf.constant dense<1> : !n
    %next = dtf.add %i, %one : !n
    %longer = dtf.append %list, %next : !list, !n
    dtf.yield %next, %longer : !n, !list
  }
  %stack = dtf.stack %all : (!list) -> !ns
  %size = dtf.dim %stack axis 0 : !ns
  return %size : !n
}
""",
)
LIMIT = 16 << 20
tool("dtf-compile", PROGRAM, "--cpu=native", "--worker_hosts=w:1", "-o", BUNDLE := scratch(".dtfb"))


def resident(process, field):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) << 10


# Each would take some hundred megabytes.
for name, count, steps in [
    ("small", 100_000, 1000),
    ("small", 1, 2_000_000),
    ("items", 1000, 1000),
    ("items", 1_000_000, 1),
    ("strings", 200_000, 1),
    ("copies", 150_000, 1),
    ("numbers", 10_000, 1000),
    ("words", 100, 2000),
    ("list", 2_000_000, 1),
]:
    with Cluster(worker=1) as cluster:
        task = cluster.start("worker", 0, f"--memory-limit={LIMIT}")
        entry = [BUNDLE, cluster.connect(), f"--entry={name}"]
        tool("dtf-run", *entry, "--feed=count=1")
        before = resident(task, "VmRSS")
        said = tool("dtf-run", *entry, f"--feed=count={count}", f"--steps={steps}", status=1).stderr
        assert_mentions(said, "out of memory")
        # A sanitizer's own memory would drown the figure.
        if resident(task, "VmSize") < 1 << 40:
            assert resident(task, "VmHWM") - before < 2 * LIMIT, name
        if name == "small":
            assert run(BUNDLE, cluster.connect(), "--entry=take")["x"].shape == (1,)
        # All of it comes back.
        tool("dtf-run", cluster.connect(), "--reset")
        assert run(*entry[:2], "--entry=strings", "--feed=count=4000")["size"] == 4000

# At 64 bytes an entry, these would not fit.
with Cluster(worker=1) as cluster:
    cluster.start("worker", 0, f"--memory-limit={LIMIT}")
    size = run(BUNDLE, cluster.connect(), "--entry=numbers", feeds={"count": np.int64(300_000)})
    assert size["size"] == 300_000
