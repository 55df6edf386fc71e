# The chief prepares the state once, and a job goes on from where it was.
# RUN: %python %s

import re

from harness import Cluster, assert_mentions, run, scratch, tool
from training import (
    DATA,
    MODEL,
    SETTER,
    assert_same,
    finish,
    folder,
    start_worker,
    steps_saved,
    train,
    wait_until,
    weights_in,
)


def train_in(logdir, *flags):
    return train(f"--logdir={logdir}", *flags)


# Random numbers and the position in the data go on as if nothing had happened.
train_in(whole := folder(), "--stop-at-step=60", "--checkpoint-steps=10", "--keep-checkpoints=3")
assert steps_saved(whole) == [40, 50, 60] and len(list(whole.glob("model.ckpt-*"))) == 6
train_in(halves := folder(), "--steps=25")
assert_mentions(train_in(halves, "--stop-at-step=60"), "restored", "ckpt-25")
assert_same(weights_in(halves), weights_in(whole))
assert_mentions(train_in(halves, "--stop-at-step=60"), "no step was taken")
# So they do without supervision, which itself changes no result.
last = run(MODEL, DATA, "--batch-size=4", "--steps=60")
assert run(MODEL, DATA, "--batch-size=4", "--steps=35", f"--restore={halves}/model.ckpt-25") == last

with Cluster(ps=1, worker=2) as cluster:
    ps = cluster.start("ps", 0, "--exit-with-job")
    said = finish(start_worker(cluster, 1, "--supervise", "--peer-timeout=0.3"), status=1)
    assert_mentions(said, "the chief, worker:0, did not come")
    # The other worker comes first, and its steps add to the chief's.
    other = start_worker(cluster, 1, "--supervise", "--steps=30")
    assert_mentions(other.stderr.readline(), "waiting for the chief")
    finish(start_worker(cluster, 0, f"--logdir={(logdir := folder())}", "--steps=2000"))
    finish(other)
    finish(ps)
    assert weights_in(logdir)["count"] == 2030

with Cluster(ps=2, worker=2) as cluster:
    tasks = cluster.start_all()

    def as_client(index, *flags, status=0):
        return train(cluster.connect(index=index), SETTER, "--supervise", *flags, status=status)

    def count():
        return run(MODEL, cluster.connect(), SETTER, "--entry=weights")["count"]

    # Whoever joins again, the chief too, finds the state as it was.
    for index in (0, 1, 0):
        as_client(index, "--steps=10")
    assert count() == 30
    as_client(0, "--steps=3", "--overwrite")
    assert count() == 3

    tasks["ps", 1].kill()
    tasks["ps", 1].wait()
    cluster.start("ps", 1)
    assert_mentions(as_client(0, status=1), "has lost its share", "no checkpoint")
    as_client(0, f"--restore={whole}")
    assert count() == 61

    # State that was initialized by hand is kept, and is not replaced unasked.
    tool("dtf-run", cluster.connect(), "--reset")
    train(cluster.connect(), SETTER, "--init=init")
    assert_mentions(as_client(0, f"--restore={whole}", status=1), "--overwrite")
    assert_mentions(as_client(0), "initialized already")
    assert count() == 2

with Cluster(ps=1, worker=2) as cluster:
    # A scheduler signals every task at once, and the last steps are still saved.
    flags = ["--sync-replicas", "--stop-at-step=100000000", f"--logdir={(logdir := folder())}"]
    ps = cluster.spawn("dtf-run", MODEL, f"--cluster={cluster.file}", "--job_name=ps", *flags)
    tasks = [ps, *(start_worker(cluster, index, *flags) for index in (0, 1))]
    status = ["dtf-run", cluster.connect("ps"), "--status"]
    wait_until(lambda: re.search(r"replicas/w.* in round [1-9]", tool(*status).stdout))
    for task in tasks:
        task.terminate()
    for task in tasks:
        finish(task, status=143)
    first, last = steps_saved(logdir)
    assert first == 0 and weights_in(logdir)["count"] == last > 0

HELPERS = scratch(
    ".mlir",
    """
!n = tensor<i64>
!queue = !dtf.queue<!n>
func.func @local_init() {
  %next = dtf.variable "next" : !n
  %sum = dtf.variable "sum" : !n
  %zero = dtf.constant dense<0> : !n
  dtf.assign %next, %zero : !n
  dtf.assign %sum, %zero : !n
  %source = dtf.queue "source" : !queue
  %numbers = dtf.constant dense<[1, 2, 3, 4]> : tensor<4xi64>
  dtf.enqueue many %source(%numbers : tensor<4xi64>) : !queue
  dtf.close %source : !queue
  return
}
func.func @background_squares() {
  %source = dtf.queue "source" : !queue
  %squares = dtf.queue "squares" capacity 1 : !queue
  %x, %done = dtf.dequeue %source : !queue -> !n
  %square = dtf.mul %x, %x : !n
  dtf.enqueue %squares(%square : !n) : !queue
  return
}
func.func @after_background_squares() {
  %squares = dtf.queue "squares" capacity 1 : !queue
  dtf.close %squares : !queue
  return
}
func.func @main() -> !n {
  %squares = dtf.queue "squares" capacity 1 : !queue
  %sum = dtf.variable "sum" : !n
  %x, %done = dtf.dequeue %squares : !queue -> !n
  dtf.assign_add %sum, %x : !n
  %total, %read = dtf.read %sum : !n
  return %total : !n
}
""",
)
# The end of the input ends the training.
assert run(HELPERS, "--supervise", "--steps=100")["total"] == 30
