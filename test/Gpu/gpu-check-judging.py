# How gpu-check judges numbers and times, and what it does about a peer that hangs or dies.
# RUN: %python %s %S/../../scripts

import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import assert_mentions

sys.path.insert(0, sys.argv[1])
from gpu_check.cases import CASES
from gpu_check.checking.bench import Bench
from gpu_check.checking.comparing import TOLERANCES, difference
from gpu_check.checking.peers import phases
from gpu_check.checking.processes import Deadline, Log, Process
from gpu_check.checking.report import Outcome, Report, Status
from gpu_check.checking.summary import summarize
from gpu_check.writing import Model

folder = tempfile.TemporaryDirectory()
HOME = Path(folder.name)


def differs(got, want):
    return bool(difference("y", np.array(got, "f4"), np.array(want, "f4"), TOLERANCES["f32"]))


assert differs([0, 1], [np.nan, 1]) and differs([np.nan, 1], [0, 1]) and differs(1.001, 1)
assert not differs([np.nan, np.inf, 1], [np.nan, np.inf, 1])
# After a ReLU, an element near 0 has the error of the large ones.
assert not differs([0, 0, 0, 0, 2e-6, 1, 2], [0, 0, 0, 0, 1e-6, 1, 2])

# The deep product is wrong if its sum is kept in f16, even between blocks of 256 exact terms. That
# holds at the tolerance of bf16 too, which has fewer digits still.
CASES["deep_sums"].build(model := Model(), model.step)
a, b = (model.step.feeds[name].astype("f4") for name in ("in0", "in1"))
total = np.zeros((len(a), b.shape[1]), "f2")
for start in range(0, len(b), 256):
    total = (total + a[:, start : start + 256] @ b[start : start + 256]).astype("f2")
assert difference("y", total, (a @ b).astype("f2"), TOLERANCES["bf16"])


def target(name, result=Status.PASSED, **seconds):
    report = Report(HOME)
    report.phases["correctness"] = {name: Outcome(result)}
    for column, time in seconds.items():
        outcome = Outcome(Status.PASSED, times={column: [time] * 8})
        report.phases["timing" if column == "dtf" else column] = {name: outcome}
    return summarize(report).splitlines()[-1]


assert_mentions(target("matmul", dtf=1, bare=0.96), "0.960", ": met")
assert_mentions(target("matmul", dtf=1, bare=0.94), "MISSED")
assert_mentions(target("matmul", Status.WRONG, dtf=1, bare=1), "open", "a right result")
assert_mentions(target("matmul", dtf=1, torch=1), "not measured")
assert_mentions(target("stream", dtf=3, bare=1.8), "0.900", ": met")
assert_mentions(
    target("mlp_train", dtf=1, torch=3, compiled=2, jax=4), "2.000", "compiled", ": met"
)
assert_mentions(target("mlp_train", dtf=1, torch=3, jax=0.5), "MISSED")
assert_mentions(target("mlp_train", dtf=1, torch=3, jax=4), "open, for lack of compiled")

# Each workload's name tells this peer what to do.
PEER = """
echo 'peer: {"event": "ready"}'
for name; do
  echo 'peer: {"event": "times", "name": "'$name'", "column": "torch", "stretches": [1]}'
  case $name in hangs) sleep 1000 ;; dies) echo ouch >&2; exit 1 ;; esac
  echo 'peer: {"event": "done", "name": "'$name'", "method": ""}'
done
"""
NAMES = ["first", "hangs", "between", "dies", "last"]
log, report = Log(HOME / "log.txt"), Report(HOME)
phases.workloads_of = lambda *_: NAMES
phases.start = lambda _, side, names, cache: Process(["/bin/sh", "-c", PEER, side, *names], {}, log)
report.expect("torch", NAMES)
phases.run_phase("torch", Bench(None, report, [], check_seconds=3, jobs=1), Deadline(1000))
outcomes = report.phases["torch"]
assert [o.status for o in outcomes.values()] == ["passed", "hung", "passed", "failed", "passed"]
assert outcomes["hangs"].times == {"torch": [1]} and "ouch" in outcomes["dies"].detail
