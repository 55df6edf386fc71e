# However a job is asked to stop, it saves whole steps, and tells its scheduler that it is not done.
# RUN: %python %s

import os
import signal
import subprocess
import time

from counting import FOREVER, await_steps, await_words, counter, held, job, program, saved, start
from harness import Cluster, assert_mentions, tool
from training import SETTER, finish, folder, steps_saved, wait_until

PAIR = counter("a", "b")
RARELY = ["--checkpoint-steps=50", "--keep-checkpoints=2"]


def heeding(number):
    return lambda: signal.signal(number, signal.SIG_DFL)


def start_alone(source, logdir, *flags, before=None):
    command = ["dtf-run", source, f"--logdir={logdir}", FOREVER, *flags]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=before)


for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
    process = start_alone(PAIR, logdir := folder(), *RARELY, before=heeding(number))
    await_steps(logdir)
    process.send_signal(number)
    said = finish(process, status=128 + number)
    last = steps_saved(logdir)[-1]
    assert_mentions(said, f"stopped at step {last};", f"saved in {logdir}/model.ckpt-{last}")
    assert saved("a", logdir) == saved("b", logdir) == last

# Under nohup, a hangup is no request.
ignoring = lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)  # noqa: E731
process = start_alone(PAIR, logdir := folder(), *RARELY, before=ignoring)
await_steps(logdir)
process.send_signal(signal.SIGHUP)
await_steps(logdir, max(steps_saved(logdir)) + 200)
process.terminate()
finish(process, status=143)

# From its fourth step on, this counts, takes an item, and then waits for one that never comes.
STARVING = """
%tickets = dtf.queue "tickets" : !q
%input = dtf.queue "input" on "/job:JOB" : !q
%before, %read = dtf.read %b : !f
%counted = CHANGE
%ticket, %took = dtf.dequeue %tickets after(%counted) : !q -> !f
%is_fed = dtf.compare lt %before, %fed : (!f, !f) -> tensor<i1>
dtf.if %is_fed : () {
  dtf.enqueue %input(%one : !f) : !q
  dtf.enqueue %tickets(%one : !f) : !q
} else {
  dtf.print "starved"(%ticket : !f)
}
%item, %taken = dtf.dequeue %input after(%took) : !q -> !f
dtf.assign_add %b, %item : !f
"""
INIT = """
%tickets = dtf.queue "tickets" : !q
%two = dtf.constant dense<1.0> : tensor<2xf32>
dtf.enqueue many %tickets(%two : tensor<2xf32>) : !q
%large = dtf.variable "large" : !big
%zeros = dtf.constant dense<0.0> : !big
dtf.assign %large, %zeros : !big
"""
SMALL = "dtf.assign_add %a, %one : !f"
LARGE = "dtf.assign_add %large, %ones : !big"
TICKETS = program(
    """%tickets = dtf.queue "tickets" : !q
%count, %counted = dtf.count %tickets : !q
dtf.print "tickets"(%count : tensor<i64>)"""
)


def starving(change, own_job="localhost", counter="a"):
    head = '%large = dtf.variable "large" : !big\n%ones = dtf.constant dense<1.0> : !big\n'
    step = head + STARVING.replace("CHANGE", change).replace("JOB", own_job)
    return program(step.replace("%a,", f"%{counter},"), "%fed: !f", init=INIT, b=0, **{counter: 0})


# Neither a periodic checkpoint nor the last one has any part of a step that is blocked.
for flags in (["--checkpoint-seconds=0.3"], []):
    process = start_alone(starving(SMALL), logdir := folder(), "--feed=fed=3", *flags)
    await_words(process, "starved")
    if flags:
        await_steps(logdir, 3)
        process.kill()
        process.wait()
    else:
        process.terminate()
        finish(process, status=143)
    assert saved("a", logdir) == saved("b", logdir) == 3
    assert_mentions(tool("dtf-run", TICKETS, f"--restore={logdir}").stderr, "tickets 2")

# A step that waits goes on after the checkpoint, and counts once.
with Cluster(ps=1, worker=1) as cluster:
    cluster.start("ps")
    flags = [f"--logdir={(logdir := folder())}", "--checkpoint-seconds=0.3", "--stop-at-step=4"]
    chief = start(cluster, "worker:0", starving(SMALL, "ps"), "--feed=fed=3", *flags)
    await_steps(logdir, 3)
    feed = program('%input = dtf.queue "input" : !q\ndtf.enqueue %input(%one : !f) : !q')
    tool("dtf-run", feed, cluster.connect("ps"))
    finish(chief)
    assert saved("a", logdir) == saved("b", logdir) == 4

# The chief saves although another worker is blocked, and the ps is left as the checkpoint has it.
with Cluster(ps=1, worker=2) as cluster:
    cluster.start("ps")
    source = starving("dtf.assign_add %a, %one : !f", "worker")
    flags = [f"--logdir={(logdir := folder())}", "--steps=5"]
    chief = start(cluster, "worker:0", source, "--feed=fed=100", *flags)
    wait_until(lambda: steps_saved(logdir)[-1:] == [5])
    other = start(cluster, "worker:1", source, "--feed=fed=0", *flags)
    await_words(other, "starved")
    assert held("a", cluster) == 6
    for process in (chief, other):
        process.terminate()
        finish(process, status=143)
    assert saved("a", logdir) == saved("b", logdir) == held("a", cluster) == 5

# A blocked step is left out of a counter that another worker has added to since, also at the goal.
for goal in (FOREVER, "--stop-at-step=2000"):
    with Cluster(ps=1, worker=2) as cluster:
        cluster.start("ps")
        source = starving(SMALL, "worker", counter="global_step")
        flags = [f"--logdir={(logdir := folder())}", goal, *RARELY]
        other = start(cluster, "worker:1", source, "--feed=fed=0", *flags)
        chief = start(cluster, "worker:0", source, "--feed=fed=1e9", *flags)
        if goal == FOREVER:
            await_words(other, "starved")
            await_steps(logdir, held("b", cluster) + 100)
            for process in (chief, other):
                process.terminate()
        for process in (chief, other):
            finish(process, status=143 if goal == FOREVER else 0)
        assert (
            saved("global_step", logdir) == saved("b", logdir) >= (100 if goal == FOREVER else 2000)
        )

# The chief gives up on a step that cannot be left out, although its own steps could go on.
with Cluster(ps=1, worker=2) as cluster:
    cluster.start("ps")
    flags = [starving(LARGE, "worker"), f"--logdir={(logdir := folder())}", FOREVER]
    chief = start(cluster, "worker:0", *flags, "--feed=fed=1e9")
    await_words(other := start(cluster, "worker:1", *flags, "--feed=fed=0"), "starved")
    chief.terminate()
    assert_mentions(finish(chief, status=143), "of worker:1 waits for 'input'", "not saved")
    other.kill()
    # What the ps holds is torn, so the next run does not go on from that.
    assert_mentions(
        finish(start(cluster, "worker:0", *flags, "--stop-at-step=0", "--feed=fed=1")), "restored"
    )
    assert held("b", cluster) == 0

# A large change cannot be left out, so there is no checkpoint rather than a torn one.
process = start_alone(starving(LARGE), logdir := folder(), "--feed=fed=3")
await_words(process, "starved")
process.terminate()
time.sleep(1.2)
process.terminate()
said = finish(process, status=143)
assert_mentions(said, "step 3 of localhost:0 waits for 'input'", "the last steps are not saved")
assert steps_saved(logdir) == [0]


def status_of(cluster):
    return tool("dtf-run", cluster.connect("ps"), "--status").stdout


for victim in ("ps:1", "worker:1", "worker:0"):
    # One task is evicted and comes back, and no step is lost or taken twice.
    with Cluster(ps=2, worker=2) as cluster:
        flags = [f"--logdir={(logdir := folder())}", FOREVER, *RARELY]
        names = ["ps:0", "ps:1", "worker:0", "worker:1"]
        tasks = {name: start(cluster, name, PAIR, *flags) for name in names}
        await_steps(logdir)
        wait_until(lambda cluster=cluster: "worker:1/steps" in status_of(cluster))
        tasks[victim].terminate()
        finish(tasks[victim], status=143)
        if victim == "worker:0":
            assert saved("a", logdir) == held("a", cluster)
        elif victim == "ps:1":
            assert saved("b", logdir) == held("a", cluster)
        reached = max(steps_saved(logdir))
        tasks[victim] = start(cluster, victim, PAIR, *flags)
        await_steps(logdir, reached + 100)
        tool("dtf-run", cluster.connect("worker", 1), "--status")
        for process in tasks.values():
            process.terminate()
        for process in tasks.values():
            finish(process, status=143)
        assert saved("a", logdir) == saved("b", logdir) > reached

# Ctrl-C reaches every process that the run has started, and one of those has the variables.
cluster = Cluster(worker=2)
ELSEWHERE = ["--remap-device=/job:ps=/job:worker/task:1", f"--cluster={cluster.file}"]
PLACED = program(
    '%far = dtf.variable "far" on "/job:ps" : !f\ndtf.assign_add %far, %one : !f',
    init='%far = dtf.variable "far" on "/job:ps" : !f\ndtf.assign %far, %one : !f',
)
process = start_alone(PLACED, logdir := folder(), *ELSEWHERE, *RARELY, before=os.setsid)
await_steps(logdir)
os.killpg(process.pid, signal.SIGINT)
assert_mentions(finish(process, status=130), "all steps are saved")
assert saved("far", logdir) == steps_saved(logdir)[-1] + 1

# A step that fails is undone, and those before it are saved.
FAILING = program(
    """dtf.assign_add %a, %one : !f
%count, %read = dtf.read %a : !f
%limit = dtf.constant dense<5.0> : !f
%is_fine = dtf.compare lt %count, %limit : (!f, !f) -> tensor<i1>
%checked = dtf.assert %is_fine, "too far"(%count : !f) : tensor<i1>
dtf.assign_add %b, %one after(%checked) : !f""",
    a=0,
    b=0,
)
said = job(
    FAILING,
    logdir := folder(),
    "--steps=9",
    f"--cluster={Cluster(ps=2, worker=1).file}",
    SETTER,
    status=1,
)
assert_mentions(said, "too far", "all steps are saved")
assert saved("a", logdir) == saved("b", logdir) == 4
