# Tasks end with the run that started them, and none is given up on while it is only busy or waiting.
# RUN: %python %s

import socket

from harness import PATIENCE, Cluster, assert_mentions, scratch
from training import wait_until

PROGRAM = scratch(
    ".mlir",
    """
!n = tensor<i64>
func.func @wait(%x: !n) -> !n {
  %q = dtf.queue "q" on "/job:ps" : !dtf.queue<!n>
  dtf.print "started" on "/job:ps"
  %item, %taken = dtf.dequeue %q : !dtf.queue<!n> -> !n
  return %item : !n
}
// One kernel that never ends.
func.func @spin(%x: !n) -> !n {
  %y = dtf.while(%x) on "/job:ps" : (!n) -> !n {
  ^bb0(%a: !n):
    %goes_on = dtf.compare eq %a, %x : (!n, !n) -> tensor<i1>
    dtf.condition(%goes_on) %a : !n
  } do {
  ^bb0(%a: !n):
    %b = dtf.abs %a : !n
    dtf.yield %b : !n
  }
  return %y : !n
}
""",
)
# Longer than it takes to give up on a frozen task.
LONG = "--timeout=15"


def is_listening(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


with Cluster(ps=1, worker=2) as cluster:
    parent = cluster.spawn(
        "dtf-run", PROGRAM, f"--cluster={cluster.file}", "--entry=wait", "--feed=x=1"
    )
    children = [cluster.addresses["ps"][0], cluster.addresses["worker"][1]]
    while (line := parent.stderr.readline()) != "started\n":
        assert line
    wait_until(lambda: all(map(is_listening, children)))
    parent.kill()
    wait_until(lambda: not any(map(is_listening, children)))

with Cluster(ps=1, worker=1) as cluster:
    cluster.start("ps", 0, "--inter-op-threads=1", "--intra-op-threads=1")
    cluster.start("worker")
    clients = [
        cluster.spawn("dtf-run", PROGRAM, cluster.connect(), f"--entry={entry}", "--feed=x=1", LONG)
        for entry in ("wait", "spin")
    ]
    for client in clients:
        said = client.communicate(timeout=PATIENCE)[1]
        assert_mentions(said, "timeout")
        assert "lost" not in said, said
