"""Judges a run of dtf: whether it ended as it should, what it gave, and how it used the GPU."""

from pathlib import Path
from typing import Any

import numpy as np

from .comparing import difference, without_device
from .plan import Check
from .processes import Deadline
from .report import Outcome, Status, failed, timed_out
from .runtime import Run

NOT_REPLAYED = "A graph was not replayed"
PTX_FOR_CUBIN = "PTX was compiled in place of a cubin"
NO_ENGINE = "cuDNN left convolutions to dtf"


def notes_on(check: Check, gpus: list[dict[str, Any]], steady_steps: int) -> dict[str, str]:
    """The last `steady_steps` should each have been replayed."""
    notes = {}
    for gpu in gpus:
        for module in gpu["modules"]:
            if module["code"].startswith("compute") and not check.is_ptx_only:
                why = f"the bundle has none for sm_{gpu['architecture']}"
                notes[PTX_FOR_CUBIN] = "; ".join(module["refused"]) or why
        steady = gpu["steps"][-steady_steps:]
        if gpu["graph_failures"]:
            notes[NOT_REPLAYED] = gpu["graph_failures"][0]
        elif not check.case.error and (count := sum(step["issued"] > 0 for step in steady)):
            notes[NOT_REPLAYED] = f"{count} of {len(steady)} late steps issued a batch anew"
        if check.may_use_cudnn and check.case.convolves and (own := gpu["convolutions"]["own"]):
            total = own + gpu["convolutions"]["cudnn"]
            notes[NO_ENGINE] = (
                gpu["why_no_cudnn"] or f"it had no engine for {own} of {total} shapes"
            )
    return notes


def misuse_in(check: Check, run: Run) -> str:
    """Right results prove nothing if they were not computed in the way that the check is about."""
    for task, gpus in enumerate(run.gpus):
        if sum(bool(gpu["steps"]) for gpu in gpus) < check.case.gpus and not check.case.error:
            return f"task {task} reports no steps on a GPU that it should use"
        for gpu in gpus:
            if check.is_ptx_only and {m["code"].split("_")[0] for m in gpu["modules"]} != {
                "compute"
            }:
                return f"it should have compiled PTX, but loaded {gpu['modules']}"
            if not check.may_use_cudnn and gpu["convolutions"]["cudnn"]:
                return "it used cuDNN in spite of --cudnn=false"
    return ""


def judge_ending(check: Check, run: Run, deadline: Deadline, steady_steps: int = 1) -> Outcome:
    if run.is_cut_off:
        return timed_out(deadline, *run.processes)
    caller, *tasks = run.processes
    broken = [task for task in tasks if task.status != 0]
    if broken:
        outcome = failed(broken[0])
    elif caller.status not in (0, bool(check.case.error)):
        outcome = failed(caller)
    elif check.case.error and check.case.error not in without_device(caller.errors):
        said = caller.errors.strip() or "nothing"
        outcome = Outcome(
            Status.WRONG, f"it should fail with: {check.case.error}, but said: {said}"
        )
    elif misuse := misuse_in(check, run):
        outcome = Outcome(Status.FAILED, misuse)
    else:
        outcome = Outcome(Status.PASSED)
    gpus = [gpu for task in run.gpus for gpu in task]
    outcome.notes = notes_on(check, gpus, steady_steps)
    outcome.gpus = [{**gpu, "steps": gpu["steps"][-1:]} for gpu in gpus]
    return outcome


def judge_results(check: Check, run: Run, deadline: Deadline, packed: Path) -> Outcome:
    outcome = judge_ending(check, run, deadline)
    if outcome.status != Status.PASSED or check.case.error:
        return outcome
    expected, tolerances = (
        packed / "cases" / check.case.name / "expected.npz",
        check.case.tolerances,
    )
    with np.load(run.results) as got, np.load(expected) as want:
        found = [difference(name, got[name], want[name], tolerances[name]) for name in tolerances]
    if problems := [problem for problem in found if problem]:
        outcome.status = Status.WRONG
        outcome.detail = f"{len(problems)} of {len(found)} results: {'; '.join(problems)}"
    return outcome
