"""Checks dtf's results on this machine's GPU, and times it beside cuBLAS, PyTorch and JAX.

It needs the NVIDIA driver, cuBLAS and NumPy. The exit status is 1 if something is wrong, has failed
or has hung, and else 3 if something was not reached.
"""

import argparse
import contextlib
import os
import signal
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import correctness, machine, sanitizer, timing
from .bench import Bench
from .peers import phases as peers
from .plan import PROBE, Check, Plan, select
from .processes import Deadline, Log, interrupted
from .report import FAULTS, Outcome, Report, Status
from .runtime import Runtime
from .summary import some_of, summarize

PACKED = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Phase:
    # It may take this part of the time that is left, against the weights of the later phases.
    weight: float
    names_for: Callable[[list[Check]], list[str]]
    run: Callable[[Bench, Deadline], None]
    # Then nothing else may run.
    is_timed: bool = True


def peer_phase(side: str, weight: float) -> Phase:
    return Phase(weight, partial(peers.workloads_of, side), partial(peers.run_phase, side))


def names_of(checks: list[Check]) -> list[str]:
    return [check.name for check in checks]


PHASES = {
    correctness.PHASE: Phase(8, names_of, correctness.run_phase, is_timed=False),
    sanitizer.PHASE: Phase(
        2.5, lambda checks: list(sanitizer.sample(checks)), sanitizer.run_phase, is_timed=False
    ),
    timing.PHASE: Phase(3, lambda checks: names_of(timing.timed_among(checks)), timing.run_phase),
    "bare": peer_phase("bare", 1),
    "torch": peer_phase("torch", 1.5),
    "compiled": peer_phase("compiled", 2),
    "jax": peer_phase("jax", 2),
}


def parse_arguments(plan: Plan) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="check.py", description=__doc__)
    add = parser.add_argument
    add("output", type=Path, help="the folder for report.json, summary.txt and log.txt")
    add("--only", metavar="GLOB,...", default="*", help="the checks to run")
    add("--phases", metavar="GLOB,...", default="*", help=f"any of {', '.join(PHASES)}")
    add("--seconds", type=float, default=465, help="the limit of the run; by default %(default)s")
    add("--check-seconds", type=float, default=40, help="that of a check; by default %(default)s")
    add("--keep", metavar="FOLDER", type=Path, help="unpacks there, and leaves all files behind")
    arguments = parser.parse_args()
    try:
        arguments.only = select(arguments.only, names_of(plan.checks) + plan.missing)
        arguments.phases = select(arguments.phases, PHASES)
    except LookupError as problem:
        parser.error(str(problem))
    return arguments


def plan_phases(report: Report, checks: list[Check], phases: list[str]) -> list[str]:
    """Lists everything as not reached, and returns the phases that have work."""
    busy = []
    for phase in phases:
        report.expect(phase, names := PHASES[phase].names_for(checks))
        if phase in peers.SIDES and not peers.is_installed(phase):
            for name in names:
                report.record(phase, name, Outcome(Status.NOT_INSTALLED))
        # The sanitizer also takes the checks that fail.
        elif names or phase == sanitizer.PHASE:
            busy.append(phase)
    return busy


def run_phases(bench: Bench, phases: list[str], budget: Deadline) -> None:
    with contextlib.ExitStack() as background:
        if "compiled" in phases:
            background.enter_context(peers.warming(bench, Deadline(budget.left / 4, budget)))
        for i, phase in enumerate(phases):
            if PHASES[phase].is_timed:
                background.close()
            part = PHASES[phase].weight / sum(PHASES[later].weight for later in phases[i:])
            print(
                f"{budget.elapsed:.0f} s: {phase}, for at most {budget.left * part:.0f} s",
                flush=True,
            )
            PHASES[phase].run(bench, Deadline(budget.left * part, budget))


def check_machine(
    arguments: argparse.Namespace, plan: Plan, report: Report, scratch: Path, budget: Deadline
) -> None:
    checks = [check for check in plan.checks if check.name in arguments.only]
    phases = plan_phases(report, checks, arguments.phases)
    if unpacked := [name for name in plan.missing if name in arguments.only]:
        report.expect("packing", unpacked, "the folder lacks it")
    if stale := [name for name in plan.stale if any(c.case.name == name for c in checks)]:
        report.machine["From an earlier compiler"] = some_of(stale)

    # The first processes read the driver and the libraries from a cold disk.
    setup = Deadline(min(1.5 * arguments.check_seconds, budget.left / 6), budget)
    runtime = Runtime(PACKED, scratch, Log(arguments.output / "log.txt"), setup)
    jobs = min(max(len(os.sched_getaffinity(0)) // 2, 2), 8)
    bench = Bench(runtime, report, checks, arguments.check_seconds, jobs)
    machine.find_gpus(bench, setup)
    if bench.gpus == 0:
        return
    if bench.is_standin or any(c.case.timed and c.case.timed.is_small for c in checks):
        report.machine["This is a rehearsal"] = "its times say nothing about a GPU"
    if PROBE in plan.cases:
        machine.find_libraries(bench, Check(plan.cases[PROBE]), setup)
    report.save()
    run_phases(bench, phases, budget)


def main() -> int:
    plan = Plan(PACKED)
    arguments = parse_arguments(plan)
    budget = Deadline(arguments.seconds)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: interrupted.set())
    arguments.output.mkdir(parents=True, exist_ok=True)
    report = Report(arguments.output)
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
            (scratch := (arguments.keep or Path(temporary)).resolve()).mkdir(exist_ok=True)
            check_machine(arguments, plan, report, scratch, budget)
        report.state = "interrupted" if interrupted.is_set() else "ended"
    finally:
        report.save()
        summary = f"{summarize(report)}\nThis took {budget.elapsed:.0f} s.\n"
        (arguments.output / "summary.txt").write_text(summary)
        print(f"\n{summary}", end="", flush=True)
    statuses = {o.status for outcomes in report.phases.values() for o in outcomes.values()}
    return 1 if statuses.intersection(FAULTS) else 3 if Status.NOT_REACHED in statuses else 0
