# A task that is absent, dies or hangs in a loop ends the run with an error that names it, and the
# rest of the cluster goes on.
# RUN: %python %s

import signal
import socket

from harness import PATIENCE, Cluster, assert_mentions, run, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """
func.func @square(%x: tensor<i64>) -> tensor<i64> {
  %y = dtf.mul %x, %x on "/job:ps" : tensor<i64>
  return %y : tensor<i64>
}
func.func @local(%x: tensor<i64>) -> tensor<i64> {
  %y = dtf.neg %x : tensor<i64>
  return %y : tensor<i64>
}
// Bounces a value between two tasks for ever.
func.func @bounce(%x: tensor<i64>) -> tensor<i64> {
  dtf.print "started" on "/job:ps"
  %y = dtf.while(%x) : (tensor<i64>) -> tensor<i64> {
  ^bb0(%a: tensor<i64>):
    %goes_on = dtf.compare eq %a, %x on "/job:worker" : (tensor<i64>, tensor<i64>) -> tensor<i1>
    dtf.condition(%goes_on) %a : tensor<i64>
  } do {
  ^bb0(%a: tensor<i64>):
    %b = dtf.abs %a on "/job:ps" : tensor<i64>
    dtf.yield %b : tensor<i64>
  }
  return %y : tensor<i64>
}
// One native loop that never ends.
func.func @spin(%x: tensor<i64>) -> tensor<i64> {
  %y = dtf.while(%x) on "/job:ps" : (tensor<i64>) -> tensor<i64> {
  ^bb0(%a: tensor<i64>):
    %goes_on = dtf.compare eq %a, %x : (tensor<i64>, tensor<i64>) -> tensor<i1>
    dtf.condition(%goes_on) %a : tensor<i64>
  } do {
  ^bb0(%a: tensor<i64>):
    %b = dtf.abs %a : tensor<i64>
    dtf.yield %b : tensor<i64>
  }
  return %y : tensor<i64>
}
func.func @unset() -> tensor<i64> {
  %variable = dtf.variable "never_set" on "/job:ps" : tensor<i64>
  %x, %done = dtf.read %variable : tensor<i64>
  %y = dtf.neg %x on "/job:worker" : tensor<i64>
  return %y : tensor<i64>
}
""",
)
PS = "/job:ps/replica:0/task:0"


def fails(*flags):
    return tool("dtf-run", *flags, status=1).stderr


def assert_healthy(cluster):
    assert (
        run(PROGRAM, cluster.connect(), "--entry=square", "--feed=x=7", "--timeout=60")["y"] == 49
    )


def start_bouncing(cluster, ps):
    client = cluster.spawn("dtf-run", PROGRAM, cluster.connect(), "--entry=bounce", "--feed=x=1")
    while ps.stderr.readline() != "started\n":
        assert ps.poll() is None
    return client


def assert_fails(client, *words):
    assert_mentions(client.communicate(timeout=PATIENCE)[1], *words)
    assert client.returncode == 1


with Cluster(ps=1, worker=1) as cluster:
    square = (PROGRAM, cluster.connect(), "--entry=square", "--feed=x=7")
    address = cluster.addresses["ps"][0]
    assert_mentions(
        fails(*square, "--peer-timeout=0.2"), cluster.addresses["worker"][0], "did not answer"
    )

    worker = cluster.start("worker")
    assert_mentions(fails(*square, "--peer-timeout=0.5"), PS, address, "--peer-timeout")
    assert_mentions(fails(*square, "--timeout=0.5"), PS, "timeout")
    # A step involves only the tasks that it needs.
    assert run(PROGRAM, cluster.connect(), "--entry=local", "--feed=x=7")["y"] == -7

    # A client waits for a late task, and says so.
    early = cluster.spawn("dtf-run", *square)
    assert_mentions(early.stderr.readline(), "waiting for", PS)
    ps = cluster.start("ps", 0, "--inter-op-threads=1")
    assert early.communicate(timeout=PATIENCE)[0] == "y = 49\n"

    # An error on one task cancels the receive that waits on another.
    assert_mentions(
        fails(PROGRAM, cluster.connect(), "--entry=unset"), "never_set", "not initialized", PS
    )

    # The ps has one thread, which it needs back from each loop to run the next.
    for entry in ("spin", "spin", "bounce"):
        assert_mentions(
            fails(PROGRAM, cluster.connect(), f"--entry={entry}", "--feed=x=1", "--timeout=0.3"),
            "timeout",
        )
        assert_healthy(cluster)
    ps.terminate()
    assert ps.wait(PATIENCE) == 0

    ps = cluster.start("ps")
    client = start_bouncing(cluster, ps)
    ps.kill()
    assert_fails(client, PS, address)

    ps = cluster.start("ps")
    assert_healthy(cluster)
    client = start_bouncing(cluster, ps)
    ps.send_signal(signal.SIGSTOP)
    assert_fails(client, PS, "lost")
    ps.send_signal(signal.SIGCONT)
    assert_healthy(cluster)

    client = start_bouncing(cluster, ps)
    worker.kill()
    assert_fails(client, "/job:worker/replica:0/task:0")
    cluster.start("worker")
    assert_healthy(cluster)

with Cluster(ps=1, worker=1) as cluster, socket.socket() as squatter:
    address = cluster.addresses["ps"][0]
    squatter.bind(("127.0.0.1", int(address.split(":")[1])))
    squatter.listen()
    assert_mentions(
        fails("--serve", f"--cluster={cluster.file}", "--job_name=ps"), address, "in use"
    )
    assert_mentions(fails(PROGRAM, "--entry=local", f"--cluster={cluster.file}"), address, "in use")

# Two tasks whose cluster files disagree.
with Cluster(ps=1, worker=1) as cluster:
    cluster.start("worker")
    other = cluster.spawn("dtf-run", "--serve", f"--worker_hosts={cluster.addresses['ps'][0]}")
    other.stderr.readline()
    assert_mentions(
        fails(PROGRAM, cluster.connect(), "--entry=square", "--feed=x=7"), PS, "same cluster file"
    )
