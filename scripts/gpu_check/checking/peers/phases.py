"""The phases that time the peers. Each has a process of its own, which this watches."""

import contextlib
import importlib.util
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

from ..bench import Bench
from ..plan import Check
from ..processes import Deadline, Process
from ..report import Outcome, Status, failed, timed_out
from .bare import YARDSTICKS

# The module that each needs, and how many times a check's limit each of its workloads may take.
SIDES = {"bare": ("numpy", 1), "torch": ("torch", 1), "compiled": ("torch", 2), "jax": ("jax", 2)}
WARMING_PROCESSES = 3


def is_installed(side: str) -> bool:
    return importlib.util.find_spec(SIDES[side][0]) is not None


def workloads_of(side: str, checks: list[Check]) -> list[str]:
    names = dict.fromkeys(check.case.name for check in checks if check.case.timed)
    return [name for name in names if side != "bare" or name in YARDSTICKS]


def cublas_of(bench: Bench) -> str:
    """Even if the first look at the libraries took too long, a later check may know."""
    outcomes = [outcome for phase in bench.report.phases.values() for outcome in phase.values()]
    paths = [bench.cublas, *(gpu["cublas"] for outcome in outcomes for gpu in outcome.gpus)]
    return next(filter(None, paths), "")


def start(bench: Bench, side: str, names: list[str], cache: str = "warm") -> Process:
    paths = [str(bench.runtime.packed), os.environ.get("PYTHONPATH")]
    environment = {**os.environ, "PYTHONPATH": ":".join(filter(None, paths))}
    environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    environment["TORCHINDUCTOR_CACHE_DIR"] = str(bench.runtime.scratch / f"{cache}-cache")
    if side == "warm":
        # The checks that run meanwhile need cores too.
        threads = max(len(os.sched_getaffinity(0)) // (WARMING_PROCESSES + 1), 1)
        environment["TORCHINDUCTOR_COMPILE_THREADS"] = str(threads)
    flags = [f"--cublas={cublas_of(bench)}"]
    if bench.is_standin and side != "bare":
        # They cannot run on the stand-in, and must not mistake its libraries for their own.
        environment |= {"LD_LIBRARY_PATH": "", "CUDA_VISIBLE_DEVICES": ""}
        flags.append("--cpu")
    command = [sys.executable, "-B", "-P", "-m", __package__, side, *names, *flags]
    return Process(command, environment, bench.runtime.log)


@contextlib.contextmanager
def warming(bench: Bench, deadline: Deadline) -> Iterator[None]:
    """Fills the cache of torch.compile meanwhile. At the end, nothing of that still runs.

    JAX gets no such start, since it tunes its kernels as it compiles, and the GPU is now busy."""
    names = workloads_of("compiled", bench.checks)
    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(start(bench, "warm", names[first::WARMING_PROCESSES]))
            for first in range(min(WARMING_PROCESSES, len(names)))
        ]
        yield
        deadline.wait_until(lambda: all(process.has_ended() for process in processes))


def events_of(process: Process) -> list[dict[str, Any]]:
    whole_lines = process.output.split("\n")[:-1]
    return [json.loads(line[5:]) for line in whole_lines if line.startswith("peer:")]


def watch(
    bench: Bench, side: str, names: list[str], share: Deadline, cache: str = "warm"
) -> list[str]:
    """Runs one process until it stops making progress. Returns the workloads that are left."""
    left, times, num_seen = [*names], dict[str, list[float]](), 0
    limit = SIDES[side][1] * bench.check_seconds
    deadline = Deadline(limit, share)
    with start(bench, side, names, cache) as process:
        while left and deadline.wait_until(
            lambda: process.has_ended() or len(events_of(process)) > num_seen  # noqa: B023
        ):
            if not (events := events_of(process)[num_seen:]):
                break
            num_seen += len(events)
            for event in events:
                if event["event"] == "times":
                    times[event["column"]] = event["stretches"]
                    continue
                if event["event"] == "done":
                    outcome = Outcome(Status.PASSED, times=times, method=event["method"])
                    outcome.seconds = round(deadline.elapsed, 2)
                    bench.report.record(side, left.pop(0), outcome)
                times, deadline = {}, Deadline(limit, share)
        if not left:
            Deadline(2, share).wait_until(process.has_ended)
    if not left:
        return []
    outcome = timed_out(deadline, process) if process.status is None else failed(process)
    outcome.times = times
    # A peer that does not even start would not do so for the other workloads either.
    lost = left[:1] if num_seen else left
    for name in lost:
        bench.report.record(side, name, outcome)
    return left[len(lost) :]


def run_phase(side: str, bench: Bench, share: Deadline) -> None:
    names, suspects_cache = workloads_of(side, bench.checks), side == "compiled"
    while names and share.left > 0:
        left = watch(bench, side, names, share)
        last = names[-len(left) - 1]
        # Warming that was cut off may have left half a file in the cache.
        if suspects_cache and bench.report.status_of(side, last) == Status.FAILED:
            watch(bench, side, [last], share, cache="cold")
            suspects_cache = bench.report.status_of(side, last) == Status.PASSED
        names = left
