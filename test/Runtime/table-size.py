# An entry of a large table takes less than 60 bytes, with integer keys and with short strings.
# RUN: %python %s
#
# bench/tables.py measures the same for ten million entries.

import re
from pathlib import Path

from harness import Cluster, run, scratch, tool

BATCH, STEPS = 10_000, 200
ENTRY = """
func.func @NAME() -> (!n, !ns) {
  %t = dtf.table "NAME" : !dtf.table<KEY, !n>
  %first, %before = dtf.count %t : !dtf.table<KEY, !n>
  %offsets = dtf.iota : !ns
  %numbers = dtf.add %offsets, %first : (!ns, !n) -> !ns
  %keys = CONVERT(%numbers)
  dtf.insert %t[%keys], %numbers : !dtf.table<KEY, !n>, tensor<10000xKEY>, !ns
  %size, %after = dtf.count %t : !dtf.table<KEY, !n>
  %early = CONVERT(%offsets)
  %found, %read = dtf.lookup %t[%early] else %size : !dtf.table<KEY, !n>, tensor<10000xKEY>, !n -> !ns
  return %size, %found : !n, !ns
}
"""
KINDS = {
    "numbers": ("i64", r"dtf.neg \1 : !ns"),
    "words": ("!dtf.string", r'dtf.to_string \1, "%012d" : (!ns) -> tensor<10000x!dtf.string>'),
}
program = f"!n = tensor<i64>\n!ns = tensor<{BATCH}xi64>\n" + "".join(
    re.sub(r"CONVERT\((.*)\)", convert, ENTRY).replace("NAME", name).replace("KEY", key)
    for name, (key, convert) in KINDS.items()
)
bundle = scratch(".dtfb")
tool("dtf-compile", scratch(".mlir", program), "--cpu=native", "--worker_hosts=w:1", "-o", bundle)


def memory(pid: int, field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) << 10


for name in KINDS:
    with Cluster(worker=1) as cluster:
        pid = cluster.start("worker").pid
        fill = [bundle, cluster.connect(), f"--entry={name}"]
        run(*fill)
        before = memory(pid, "VmRSS")
        results = run(*fill, f"--steps={STEPS - 1}")
        assert results["size"] == BATCH * STEPS and results["found"].tolist() == list(range(BATCH))
        # A sanitizer's own memory would drown the figure.
        if memory(pid, "VmSize") < 1 << 40:
            assert memory(pid, "VmRSS") - before < 60 * BATCH * STEPS, name
