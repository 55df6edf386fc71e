"""The phase that compares each check's results with the CPU's."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .bench import Bench
from .plan import Check
from .processes import Deadline
from .report import Outcome, Status
from .verdicts import judge_results

PHASE = "correctness"


def check_results(bench: Bench, check: Check, deadline: Deadline) -> Outcome:
    if check.case.gpus > bench.gpus:
        return Outcome(Status.SKIPPED, f"it needs {check.case.gpus} GPUs")
    run = bench.runtime.run(check, deadline, f"--steps={check.case.steps}")
    outcome = judge_results(check, run, deadline, bench.runtime.packed)
    is_about_cudnn = check == Check(check.case) and check.case.convolves and not check.case.timed
    has_used_cudnn = any(gpu["convolutions"]["cudnn"] for gpu in outcome.gpus)
    if outcome.status == Status.PASSED and is_about_cudnn and not has_used_cudnn:
        outcome.status, outcome.detail = Status.SKIPPED, "it was right, but cuDNN computed nothing"
    return outcome


def run_phase(bench: Bench, share: Deadline) -> None:
    def attempt(check: Check) -> None:
        deadline = Deadline(bench.check_seconds, share)
        bench.report.attempt(PHASE, check.name, deadline, partial(check_results, bench, check))

    with ThreadPoolExecutor(bench.jobs) as pool:
        list(pool.map(attempt, bench.checks))
