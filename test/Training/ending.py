# Who belongs to a job, and how each of its tasks ends.
# RUN: %python %s

import shutil

from counting import FOREVER, await_steps, await_words, counter, held, job, program, saved, start
from harness import Cluster, assert_mentions, scratch, tool
from training import DATA, MODEL, SETTER, finish, folder, start_worker, wait_until

COUNT = counter("global_step")

# A worker that comes after the end succeeds: while the ps waits for it, and also after that.
with Cluster(ps=2, worker=3) as cluster:
    flags = [COUNT, f"--logdir={(logdir := folder())}", "--stop-at-step=50", "--peer-timeout=4"]
    servers = [start(cluster, name, *flags) for name in ("ps:0", "ps:1")]
    finish(start(cluster, "worker:0", *flags))
    finish(start(cluster, "worker:1", COUNT, "--stop-at-step=50", f"--logdir={folder()}"))
    for server in servers:
        finish(server)
    finish(start(cluster, "worker:2", *flags))
    assert saved("global_step", logdir) == 50

# With steps of its own to take, the chief waits for it. Later still, it takes none.
with Cluster(ps=1, worker=3) as cluster:
    cluster.start("ps")
    flags = [COUNT, f"--logdir={(logdir := folder())}", "--steps=100", "--peer-timeout=4"]
    chief = start(cluster, "worker:0", *flags)
    await_words(chief, "for worker:1, worker:2")
    finish(start(cluster, "worker:1", *flags))
    finish(chief)
    said = finish(start(cluster, "worker:2", *flags, "--peer-timeout=0.5"), status=1)
    assert_mentions(said, "no more steps would be saved")
    assert saved("global_step", logdir) == held("global_step", cluster) == 200

# A worker that waits for input when the others have reached the goal does not keep the job going.
WAITING = program(
    """%input = dtf.queue "input" : !q
%item, %taken = dtf.dequeue %input : !q -> !f
dtf.assign_add %global_step, %item : !f""",
    global_step=0,
)
with Cluster(ps=1, worker=2) as cluster:
    cluster.start("ps")
    flags = [WAITING, f"--logdir={(logdir := folder())}", "--stop-at-step=1"]

    def await_waits(count):
        status = ["dtf-run", cluster.connect("ps"), "--status"]
        wait_until(lambda: tool(*status).stdout.count("'input', with 0 items") >= count)

    workers = []
    for index in (0, 1):
        workers.append(start(cluster, f"worker:{index}", *flags))
        await_waits(index + 1)
    feed = program('%input = dtf.queue "input" : !q\ndtf.enqueue %input(%one : !f) : !q')
    tool("dtf-run", feed, cluster.connect("ps"))
    for worker in workers:
        finish(worker)
    assert saved("global_step", logdir) == 1

# The ps tasks leave a job that has failed, also one that never began.
for source in (program("dtf.assign_add %nothing, %one : !f"), None):
    with Cluster(ps=2, worker=2) as cluster:
        servers = [cluster.start("ps", i, "--exit-with-job", "--peer-timeout=1") for i in (0, 1)]
        flags = [f"--logdir={(logdir := folder())}", FOREVER, "--checkpoint-steps=50"]
        chief = start(cluster, "worker:0", source or COUNT, *flags)
        if source:
            finish(chief, status=1)
        else:
            other = start(cluster, "worker:1", COUNT, FOREVER, "--peer-timeout=2")
            await_steps(logdir)
            chief.kill()
            assert_mentions(finish(other, status=1), "the chief, worker:0")
        for server in servers:
            said = finish(server, status=1)
            assert_mentions(
                said, "none of its workers came back", "worker:0 has failed" * bool(source)
            )

# A job takes only its own state from a ps.
with Cluster(ps=1, worker=1) as cluster:
    cluster.start("ps")

    def chief_says(*flags, source=COUNT, status=0):
        return finish(start(cluster, "worker:0", source, "--steps=10", *flags), status)

    monday, tuesday = folder(), folder()
    chief_says(f"--logdir={monday}")
    assert_mentions(chief_says(f"--logdir={monday}"), "has this job's state already")
    for flag in (f"--logdir={tuesday}", "--supervise"):
        assert_mentions(chief_says(flag, status=1), "another job", str(monday), "--overwrite")
    # Where the folder has moved on without the ps, or is gone, the folder counts.
    job(COUNT, monday, "--steps=5")
    assert_mentions(chief_says(f"--logdir={monday}"), "restored", "ckpt-25")
    shutil.rmtree(monday)
    chief_says(f"--logdir={monday}")
    assert saved("global_step", monday) == 10

    leftovers = program('%mail = dtf.queue "mail" : !q\ndtf.enqueue %mail(%one : !f) : !q')
    tool("dtf-run", leftovers, cluster.connect("ps"))
    chief_says(f"--logdir={tuesday}", "--overwrite")
    assert saved("global_step", tuesday) == 10
    assert "1 items" not in tool("dtf-run", cluster.connect("ps"), "--status").stdout

    chief_says("--supervise", "--overwrite")
    said = chief_says("--supervise", source=counter("global_step", "other"), status=1)
    assert_mentions(said, "another job, which has no --logdir")
    assert_mentions(
        chief_says("--supervise", f"--restore={monday}", status=1), "does not come from"
    )

# Each step adds 1 to w. A worker's input ends when w has reached its `rows`.
UNEVEN = program(
    """%input = dtf.queue "input" on "/job:worker" : !q
%value, %read = dtf.read %w : !f
%has_more = dtf.compare lt %value, %rows : (!f, !f) -> tensor<i1>
dtf.if %has_more : () {
  dtf.enqueue %input(%one : !f) : !q
} else {
  dtf.close %input : !q
}
%item, %taken = dtf.dequeue %input : !q -> !f
%gain = dtf.mul %value, %item : !f
%loss = dtf.neg %gain : !f
dtf.minimize %loss by sgd(%one) : !f, !f""",
    "%rows: !f",
    w=0,
)
for rows, statuses, backups in (
    ((99, 20), (1, 0), 0),
    ((20, 99), (1, 1), 0),
    ((20, 20), (0, 0), 0),
    ((99, 20, 20), (1, 0, 0), 1),
):
    with Cluster(ps=1, worker=len(rows)) as cluster:
        cluster.start("ps")
        flags = ["--sync-replicas", f"--backup-workers={backups}", "--stop-at-step=40"]
        flags.append(f"--logdir={(logdir := folder())}")

        def train(rows, statuses, cluster=cluster, flags=flags):
            workers = [
                start(cluster, f"worker:{index}", UNEVEN, *flags, f"--feed=rows={own}")
                for index, own in enumerate(rows)
            ]
            return [finish(*each) for each in zip(workers, statuses, strict=True)]

        assert_mentions(train(rows, statuses)[0], "input", "ended")
        assert saved("w", logdir) == held("w", cluster) >= 20
        # With more data, it goes on.
        train([99] * len(rows), [0] * len(rows))
        assert saved("w", logdir) >= 40

# A backup that is late may have the data that another worker lacks.
with Cluster(ps=1, worker=3) as cluster:
    cluster.start("ps")
    flags = [UNEVEN, "--sync-replicas", "--backup-workers=1", "--stop-at-step=40"]
    chief = start(cluster, "worker:0", *flags, "--feed=rows=99")
    finish(start(cluster, "worker:1", *flags, "--feed=rows=20"))
    finish(start(cluster, "worker:2", *flags, "--feed=rows=99"))
    finish(chief)
    assert held("w", cluster) >= 40

# Synchronous workers that differ end at once, and say in what.
with open(MODEL) as source:
    OTHER_RATE = scratch(".mlir", source.read().replace("0.01", "0.02"))
SYNC = "--sync-replicas"
for program_file, flags, subject in (
    (OTHER_RATE, [SYNC, DATA, "--batch-size=4"], "the program"),
    (MODEL, [SYNC, "--entry=plain"], "the program"),
    (MODEL, ["--supervise"], "--sync-replicas"),
    (MODEL, [SYNC, "--batch-size=5"], "--batch-size"),
    (MODEL, [SYNC, "--shuffle-seed=1"], "--shuffle-seed"),
):
    with Cluster(ps=1, worker=2) as cluster:
        cluster.start("ps")
        chief = start_worker(cluster, 0, SYNC)
        odd = start_worker(cluster, 1, *flags, program=program_file)
        for process in (odd, chief):
            assert_mentions(finish(process, status=1), "worker:1 differs from the chief", subject)

# Beside an entry that trains, one that only writes is no training step.
TWO = [f"--cluster={Cluster(ps=1, worker=2).file}", SETTER, SYNC]
with open(UNEVEN) as source:
    by_hand = 'func.func @hand() {\n%w = dtf.variable "w" : !f\n%one = dtf.constant dense<1.0> : !f\ndtf.assign_add %w, %one : !f\nreturn\n}'
    MIXED = scratch(".mlir", source.read() + by_hand)
assert_mentions(job(MIXED, folder(), *TWO, "--entry=hand", status=1), "'hand' changes the state")
tool(
    "dtf-compile",
    MIXED,
    *TWO[:2],
    "--job_name=worker",
    "--cpu=native",
    "-o",
    bundle := scratch(".dtfb"),
)
assert_mentions(
    job(bundle, folder(), *TWO, "--feed=rows=1", status=1), "compiled for 0 synchronous"
)
