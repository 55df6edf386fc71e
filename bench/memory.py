"""Compares each workload's peak memory with TensorFlow's, and checks that it stays flat.

It needs TensorFlow 2.
"""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from comparison.engines import DtfEngine, PeerEngine
from comparison.workloads import WORKLOADS
from measuring import megabytes_of, verdict

STEPS = 10
#: The workloads whose steps are short enough to take 100,000 of.
SHORT = ("softmax_train", "two_losses", "ps_softmax")


def with_children(process: int) -> list[int]:
    children = Path(f"/proc/{process}/task/{process}/children").read_text()
    return [process, *map(int, children.split())]


def total(processes: list[int], field: str) -> float:
    return sum(megabytes_of(process, field) for process in processes)


def ticks_of(process: int) -> int:
    fields = Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()
    return int(fields[11]) + int(fields[12])


def check_long_run(name: str, dtf: DtfEngine) -> list[bool]:
    dtf.run(1000)
    before = total(dtf.tasks, "VmHWM")
    dtf.run(100_000)
    growth = total(dtf.tasks, "VmHWM") - before
    time.sleep(1)
    ticks = sum(map(ticks_of, dtf.tasks))
    time.sleep(4)
    seconds = (sum(map(ticks_of, dtf.tasks)) - ticks) / os.sysconf("SC_CLK_TCK")
    return [
        verdict(f"  growth of {name}'s peak over 100,000 more steps", growth, 2, "MB"),
        verdict("  CPU time of its tasks in 4 idle seconds", seconds, 0.02, "s"),
    ]


def check(name: str) -> list[bool]:
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        # Otherwise TensorFlow would fetch all values for the other frameworks.
        (Path(folder) / "initial.npz").touch()
        tensorflow = PeerEngine("tensorflow", sys.executable, cleanup)
        tensorflow.ask("load", name, folder)
        for _ in range(STEPS):
            tensorflow.ask("step")
        theirs = total(with_children(tensorflow.process.pid), "VmHWM")
        dtf = DtfEngine(WORKLOADS[name], Path(folder), "grpc", cleanup)
        dtf.run(STEPS)
        met = [
            verdict(
                f"{name}, limited by TensorFlow's", total(dtf.tasks, "VmHWM"), round(theirs), "MB"
            )
        ]
        return met + (check_long_run(name, dtf) if name in SHORT else [])


if __name__ == "__main__":
    sys.exit(0 if all([met for name in sys.argv[1:] or WORKLOADS for met in check(name)]) else 1)
