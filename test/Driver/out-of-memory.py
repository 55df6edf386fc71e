# When the system itself refuses memory, the step fails and the task goes on with its state whole.
# RUN: %python %s

import re
import resource
from pathlib import Path

from harness import Cluster, assert_mentions, run, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """
!n = tensor<i64>
!ns = tensor<?xi64>
!texts = tensor<?x!dtf.string>
!queue = !dtf.queue<tensor<!dtf.string>>
// Each string takes a kilobyte, outside the pool of tensors.
func.func private @make(%count: !n) -> !texts {
  %numbers = dtf.iota sizes(%count) : !ns
  %texts = dtf.to_string %numbers, "%999d" : (!ns) -> !texts
  return %texts : !texts
}
func.func @kernel(%count: !n) -> !n {
  %size = dtf.scope on "/job:ps" : (!n) {
    %texts = func.call @make(%count) : (!n) -> !texts
    %distinct, %positions = dtf.unique %texts : (!texts) -> (!texts, !ns)
    %found = dtf.dim %distinct axis 0 : !texts
    dtf.yield %found : !n
  }
  return %size : !n
}
func.func @give(%count: !n) {
  %q = dtf.queue "q" on "/job:ps" : !queue
  %texts = func.call @make(%count) : (!n) -> !texts
  dtf.enqueue many %q(%texts : !texts) : !queue
  return
}
func.func @take(%count: !n) -> !n {
  %q = dtf.queue "q" on "/job:ps" : !queue
  %texts, %taken = dtf.dequeue %q count %count : !queue -> !texts
  %size = dtf.dim %texts axis 0 on "/job:ps" : !texts
  return %size : !n
}
func.func @keep(%count: !n) {
  %v = dtf.variable "v" on "/job:ps" : !texts
  %texts = func.call @make(%count) : (!n) -> !texts
  dtf.assign %v, %texts : !texts
  return
}
func.func @fetch(%count: !n) -> !texts {
  %v = dtf.variable "v" on "/job:ps" : !texts
  %texts, %read = dtf.read %v : !texts
  return %texts : !texts
}
""",
)


def allow(process, megabytes):
    """Lets the process take only so much more address space."""
    used = int(re.search(r"VmSize:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    limit = (used << 10) + (megabytes << 20) if megabytes else resource.RLIM_INFINITY
    resource.prlimit(process.pid, resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))


with Cluster(ps=1, worker=1) as cluster:
    # With one arena, malloc holds no address space in reserve.
    ps = cluster.spawn(
        "env", "MALLOC_ARENA_MAX=1", "MALLOC_MMAP_THRESHOLD_=65536", "dtf-run", "--serve",
        f"--cluster={cluster.file}", "--job_name=ps",
    )  # fmt: skip
    cluster.start("worker")

    def entry(name, thousands, caller="worker"):
        return [
            PROGRAM,
            cluster.connect(caller),
            f"--entry={name}",
            f"--feed=count={thousands * 1000}",
        ]

    def lacks_memory(*command, where=""):
        assert_mentions(tool("dtf-run", *command, status=1).stderr, "out of memory", where)
        assert run(*entry("kernel", 3))["size"] == 3000

    run(*entry("give", 60, "ps"))
    run(*entry("keep", 60, "ps"))
    allow(ps, 30)
    lacks_memory(*entry("kernel", 100), where="'texts'")
    lacks_memory(*entry("take", 60))
    lacks_memory(*entry("fetch", 0), where="/job:ps")
    lacks_memory(*entry("fetch", 0, "ps"), where="the results")
    # The bytes fit, but not the strings beside them.
    allow(ps, 80)
    lacks_memory(*entry("give", 60), where="cannot receive")
    allow(ps, None)
    assert run(*entry("take", 60))["size"] == 60000
