# A checkpoint is one cut through all the state, and a faulty one changes nothing.
# RUN: %python %s

import shutil

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool
from training import SETTER, folder, steps_saved

TEXT = """
!n = tensor<i64>
!big = tensor<2000xi64>
!text = tensor<!dtf.string>
!table = !dtf.table<!dtf.string, !n>
func.func @init() {
  %a = dtf.variable "a" : !n
  %b = dtf.variable "b" : !big
  %unused = dtf.variable "unused" : !text
  %zero = dtf.constant dense<0> : !n
  %zeros = dtf.constant dense<0> : !big
  %motto = dtf.constant dense<"kept"> : !text
  dtf.assign %a, %zero : !n
  dtf.assign %b, %zeros : !big
  dtf.assign %unused, %motto : !text
  return
}
func.func @local_init() {
  %own = dtf.variable "own" on "/job:worker" : !n
  %zero = dtf.constant dense<0> : !n
  dtf.assign %own, %zero : !n
  return
}
// Each step adds 1 on two ps tasks, and publishes the worker's own count on a third.
func.func @main() {
  %a = dtf.variable "a" : !n
  %b = dtf.variable "b" : !big
  %own = dtf.variable "own" on "/job:worker" : !n
  %counts = dtf.table "counts" : !table
  %one = dtf.constant dense<1> : !n
  %ones = dtf.constant dense<1> : !big
  %first = dtf.assign_add %a, %one : !n
  dtf.assign_add %b, %ones after(%first) : !big
  dtf.assign_add %own, %one : !n
  %count, %read = dtf.read %own : !n
  %index = dtf.task_index
  %key = dtf.to_string %index, "%d" : (!n) -> !text
  dtf.insert %counts[%key], %count : !table, !text, !n
  return
}
func.func @look() -> (!n, !big, tensor<?xi64>, !text) {
  %a = dtf.variable "a" : !n
  %b = dtf.variable "b" : !big
  %unused = dtf.variable "unused" : !text
  %counts = dtf.table "counts" : !table
  %first, %r0 = dtf.read %a : !n
  %second, %r1 = dtf.read %b : !big
  %motto, %r2 = dtf.read %unused : !text
  %keys, %own, %r3 = dtf.entries %counts : !table -> tensor<?x!dtf.string>, tensor<?xi64>
  return %first, %second, %own, %motto : !n, !big, tensor<?xi64>, !text
}
"""
PROGRAM = scratch(".mlir", TEXT)


def train(logdir, ps, *flags):
    cluster = f"--cluster={Cluster(ps=ps, worker=3).file}"
    tool("dtf-run", PROGRAM, cluster, SETTER, "--each-worker", f"--logdir={logdir}", *flags)


def look(checkpoint):
    """Restores into one process, and returns the count that all of the state must agree on."""
    first, second, own, motto = run(
        PROGRAM, "--entry=look", "--clear-devices", f"--restore={checkpoint}"
    ).values()
    assert (second == first).all() and own.sum() == first and motto == b"kept"
    return first


train(logdir := folder(), 3, "--steps=600", "--checkpoint-steps=100", "--keep-checkpoints=100")
counts = [look(index) for index in logdir.glob("*.index")]
assert len(counts) >= 7 and min(counts) == 0 and max(counts) == look(logdir) == 1800
# Each worker's own variable comes back too, on another number of ps tasks.
train(logdir, 2, "--steps=10")
assert look(logdir) == 1830 and steps_saved(logdir)[-1] == 610

with Cluster(ps=2, worker=1) as cluster:
    cluster.start_all()
    live = [cluster.connect(), SETTER, "--entry=look"]
    tool("dtf-run", PROGRAM, cluster.connect(), SETTER, "--entry=init")

    def refused(checkpoint, *flags, program=PROGRAM):
        said = tool("dtf-run", program, *live, f"--restore={checkpoint}", *flags, status=1).stderr
        assert run(PROGRAM, *live)["first"] == 0
        return said

    def damaged(suffix, change):
        shutil.copytree(logdir, copy := folder())
        (path,) = copy.glob(f"model.ckpt-610.{suffix}*")
        path.write_bytes(change(path.read_bytes()))
        return refused(copy, "--overwrite")

    def flip(data, at):
        return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]

    assert_mentions(refused(logdir), "initialized already", "a, ", "--overwrite")
    assert_mentions(
        damaged("data", lambda data: flip(data, len(data) // 2)),
        "variable 'b'",
        "checksum",
        "nothing was changed",
    )
    assert_mentions(damaged("data", lambda data: data[:2000]), "variable 'b'", "cut short")
    assert_mentions(damaged("index", lambda data: flip(data, 30)), "index is damaged")
    assert_mentions(damaged("index", lambda data: data[:-9]), "index is damaged")

    other = scratch(".mlir", TEXT.replace("2000x", "7x").replace('"a"', '"aa"'))
    assert_mentions(
        refused(logdir, "--overwrite", program=other),
        "variable 'b': the checkpoint has i64[2000], but the program declares i64[7]",
        "variable 'aa': it is not in the checkpoint",
    )
    assert_mentions(refused(logdir / "nothing"), "no checkpoint", "nothing.index")
    assert_mentions(refused(logdir / "worker_0"), "has no checkpoint")
    assert_mentions(refused("gs://bucket/model"), "gs://", "not supported")

    assert run(PROGRAM, *live, f"--restore={logdir}", "--overwrite")["first"] == 1830
    assert np.array_equal(np.sort(run(PROGRAM, *live)["keys:1"]), [610] * 3)

    clash = scratch(
        ".mlir",
        'func.func @main() {\n %q = dtf.queue "a" : !dtf.queue<tensor<f32>>\n dtf.close %q : !dtf.queue<tensor<f32>>\n return\n}',
    )
    said = tool("dtf-run", clash, cluster.connect(), SETTER, status=1).stderr
    assert_mentions(
        said, "'a' exists as a variable of i64[]", "declares it as !dtf.queue<tensor<f32>>"
    )
