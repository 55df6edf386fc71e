# The runtime and the compiler start no more threads than the control group's quota can run.
# REQUIRES: namespaces
# RUN: unshare --mount %python %s

import os
import re
import sys
import time
from pathlib import Path

from harness import Cluster, scratch, tool

CORES = len(os.sched_getaffinity(0))
# Both versions' files are there, since the process's groups may be of either.
tool("mount", "-t", "tmpfs", "none", "/sys/fs/cgroup")
GROUPS = Path("/sys/fs/cgroup")
(GROUPS / "cpu").mkdir()
(GROUPS / "cpu/cpu.cfs_period_us").write_text("100000\n")


def allow(cores):
    (GROUPS / "cpu.max").write_text(f"{int(cores * 100000)} 100000\n")
    (GROUPS / "cpu/cpu.cfs_quota_us").write_text(f"{int(cores * 100000)}\n")


def threads_of_task(*flags):
    with Cluster(ps=1) as cluster:
        threads = Path(f"/proc/{cluster.start('ps', 0, *flags).pid}/task")
        # A thread has its own name only once it has run, and then all sleep.
        while any(") S " not in (each / "stat").read_text() for each in threads.iterdir()):
            time.sleep(0.01)
        return [(each / "comm").read_text() for each in threads.iterdir()].count("dtf-pool\n")


def threads_of_compiler():
    program = "".join(f"func.func @f{i}() {{\n return\n}}\n" for i in range(64))
    passes = "--pass-pipeline=builtin.module(func.func(cse))"

    with Cluster() as cluster:
        # It writes its result last, and more of it than a pipe holds.
        source = scratch(".mlir", f'module attributes {{a.b = "{"x" * 2**21}"}} {{{program}}}')
        process = cluster.spawn("dtf-opt", source, passes)
        process.stdout.read(1)
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"Threads:\s*(\d+)", status)[1]) - 1


if CORES == 1:
    sys.exit()
for quota, count in (0.2, 1), (1.5, 2), (CORES + 3, CORES):
    allow(quota)
    assert threads_of_task() == count, quota
allow(1)
assert threads_of_task("--intra-op-threads=3") == 3
assert threads_of_compiler() == 1
