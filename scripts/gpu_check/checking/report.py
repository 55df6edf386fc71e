"""The outcome of every check. The file is whole and current at all times."""

import json
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from .processes import Deadline, Process


class Status(StrEnum):
    PASSED = "passed"
    WRONG = "wrong"
    FAILED = "failed"
    HUNG = "hung"
    FINDING = "finding"
    # There was no time for it, or a fault that is reported elsewhere stood in its way.
    NOT_REACHED = "not reached"
    # This machine lacks what these need.
    SKIPPED = "skipped"
    NOT_INSTALLED = "not installed"
    UNUSABLE = "cannot use this device"


FAULTS = (Status.WRONG, Status.FAILED, Status.HUNG, Status.FINDING)


@dataclass
class Outcome:
    status: Status
    detail: str = ""
    # What went otherwise than planned though the result may be right, and the particulars of each.
    notes: dict[str, str] = field(default_factory=dict)
    # By the column of the summary: the seconds for a step, in each of a few stretches of steps.
    times: dict[str, list[float]] = field(default_factory=dict)
    # How they were taken.
    method: str = ""
    # From dtf-run --gpu-report.
    gpus: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0


def timed_out(deadline: Deadline, *processes: Process) -> Outcome:
    """Only a check that has had its whole limit counts as hung."""
    stuck = ", and a process outlived its kill" * any(each.survives for each in processes)
    if deadline.elapsed >= deadline.seconds:
        return Outcome(Status.HUNG, f"it did not end within {deadline.seconds:g} s{stuck}")
    return Outcome(Status.NOT_REACHED, f"it was cut short{stuck}")


def failed(process: Process) -> Outcome:
    return Outcome(Status.FAILED, f"exit status {process.status}: {process.errors.strip()[-1500:]}")


class Report:
    def __init__(self, folder: Path) -> None:
        self.file, self.lock = folder / "report.json", threading.RLock()
        self.began = time.monotonic()
        self.state = "running"
        self.machine: dict[str, str] = {}
        self.phases: dict[str, dict[str, Outcome]] = {}

    def expect(self, phase: str, names: Iterable[str], detail: str = "") -> None:
        with self.lock:
            outcomes = self.phases.setdefault(phase, {})
            outcomes |= {name: Outcome(Status.NOT_REACHED, detail) for name in names}
            self.save()

    def record(self, phase: str, name: str, outcome: Outcome) -> None:
        with self.lock:
            self.phases[phase][name] = outcome
            self.save()
            if outcome.status in FAULTS:
                print(f"{phase}: {name}: {outcome.status}", flush=True)

    def attempt(
        self, phase: str, name: str, deadline: Deadline, check: Callable[[Deadline], Outcome]
    ) -> None:
        if deadline.left == 0:
            return
        try:
            outcome = check(deadline)
        except Exception:
            # A mistake in these scripts should cost one check, and not the run.
            outcome = Outcome(Status.FAILED, f"check.py failed: {traceback.format_exc(-2)}")
        outcome.seconds = round(deadline.elapsed, 2)
        self.record(phase, name, outcome)

    def status_of(self, phase: str, name: str) -> Status | None:
        outcome = self.phases.get(phase, {}).get(name)
        return outcome.status if outcome else None

    def save(self) -> None:
        with self.lock:
            phases = {
                phase: {
                    name: {key: value for key, value in asdict(outcome).items() if value}
                    for name, outcome in outcomes.items()
                }
                for phase, outcomes in self.phases.items()
            }
            seconds = round(time.monotonic() - self.began, 1)
            whole = {"state": self.state, "seconds": seconds, "machine": self.machine}
            draft = self.file.with_suffix(".part")
            draft.write_text(json.dumps({**whole, "phases": phases}, indent=1))
            draft.replace(self.file)
