# Synchronous workers act as one process with all their rows.
# RUN: %python %s

from pathlib import Path

import numpy as np
from harness import Cluster, assert_mentions, run, scratch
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


def weights_after(*flags):
    logdir = folder()
    train("--entry=plain", "--stop-at-step=40", f"--logdir={logdir}", *flags)
    return weights_in(logdir)


def weights_of_workers(workers, batch, *flags):
    cluster = f"--cluster={Cluster(ps=2, worker=workers).file}"
    return weights_after(cluster, SETTER, "--sync-replicas", f"--batch-size={batch}", *flags)


alone = weights_after("--batch-size=12")
assert alone["count"] == 40
for workers in (2, 3):
    together = weights_of_workers(workers, 12 // workers)
    for name, value in alone.items():
        np.testing.assert_allclose(together[name], value, rtol=1e-4, atol=1e-6)
# Sums of three depend on their order, which must not depend on who comes first.
assert_same(weights_of_workers(3, 4), together)
assert not np.allclose(weights_after("--batch-size=4")["dense"], alone["dense"], rtol=1e-4)

# A checkpoint falls due in a step that the pause for another has let the chief take.
for flags in (["--backup-workers=1"], ["--checkpoint-seconds=0.0001"]):
    assert weights_of_workers(3, 4, "--checkpoint-steps=1", *flags)["count"] >= 40

with Cluster(ps=1, worker=3) as cluster:
    # With a backup, two are enough, and the third may come and go.
    cluster.start("ps")
    flags = [
        "--sync-replicas",
        "--backup-workers=1",
        "--checkpoint-steps=20",
        f"--logdir={(logdir := folder())}",
    ]
    two = [start_worker(cluster, index, *flags, "--stop-at-step=100000000") for index in (0, 1)]
    wait_until(lambda: max(steps_saved(logdir), default=0) >= 40)
    finish(start_worker(cluster, 2, *flags, "--steps=50"))
    reached = max(steps_saved(logdir))
    wait_until(lambda: max(steps_saved(logdir), default=0) > reached)
    for worker in two:
        worker.terminate()
    for worker in two:
        finish(worker, status=143)
    assert weights_in(logdir)["count"] == steps_saved(logdir)[-1]

with Cluster(ps=1, worker=2) as cluster:
    # A step that can never end says whom it lacks.
    cluster.start("ps")
    said = finish(start_worker(cluster, 0, "--sync-replicas", "--peer-timeout=0.5"), status=1)
    assert_mentions(said, "needs 2 of the 2 workers", "worker:1 stayed away")
    eager = start_worker(cluster, 1, "--sync-replicas", "--steps=9")
    finish(start_worker(cluster, 0, "--sync-replicas", "--steps=5"))
    assert_mentions(finish(eager, status=1), "step 5", "worker:0 finished before it")
    assert (
        run(
            MODEL,
            cluster_flag := f"--cluster={cluster.file}",
            "--job_name=worker",
            "--task_index=0",
            SETTER,
            "--entry=weights",
        )["count"]
        == 5
    )

    unshared = ["--sync-replicas", cluster_flag, "--job_name=worker", "--task_index=1"]
    assert_mentions(train(*unshared, status=1), "tasks that they share")
    assert_mentions(train(*unshared, "--backup-workers=2", status=1), "cannot be backups")
assert_mentions(train("--backup-workers=1", status=2), "needs --sync-replicas")

# A step whose updates dtf-synchronize has to find outlives a worker that is killed again and again.
CLIPPED = scratch(
    ".mlir", Path(MODEL).read_text().replace("adam(%rate)", "adam(%rate, {global_clip_norm = 0.1})")
)
ends = []
for kills in (0, 4):
    with Cluster(ps=2, worker=2) as cluster:
        cluster.start("ps", 0), cluster.start("ps", 1)
        flags = [
            DATA,
            "--batch-size=4",
            "--sync-replicas",
            "--stop-at-step=3000",
            "--checkpoint-steps=50",
            f"--logdir={(logdir := folder())}",
        ]
        chief, other = (start_worker(cluster, index, *flags, program=CLIPPED) for index in (0, 1))
        for _ in range(kills):
            goal = min(max(steps_saved(logdir), default=0) + 50, 3000)
            wait_until(lambda: max(steps_saved(logdir), default=0) >= goal)  # noqa: B023
            other.kill(), other.wait()
            other = start_worker(cluster, 1, *flags, program=CLIPPED)
        finish(chief), finish(other)
        ends.append(weights_in(logdir))
assert ends[0]["count"] == 3000
assert_same(*ends)
