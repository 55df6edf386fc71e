"""The phase that times dtf's steps, by the events that --gpu-report tells of."""

import statistics
from functools import partial

from . import correctness
from .bench import Bench
from .peers.measuring import STRETCHES
from .plan import Check
from .processes import Deadline
from .report import Outcome, Status
from .verdicts import judge_ending

PHASE = "timing"
# These are issued or captured, so they do not count.
WARM_UP = 6


def timed_among(checks: list[Check]) -> list[Check]:
    return [check for check in checks if check.case.timed and not check.is_ptx_only]


def time_steps(bench: Bench, check: Check, steps: int, deadline: Deadline) -> Outcome:
    run = bench.runtime.run(check, deadline, "--entry=timed", f"--steps={WARM_UP + steps}")
    reported = [step["seconds"] for gpu in run.gpus[0][:1] for step in gpu["steps"]]
    length = min(steps, len(reported)) // STRETCHES
    outcome = judge_ending(check, run, deadline, length * STRETCHES)
    if outcome.status == Status.PASSED:
        # While the host runs ahead, short and long steps can alternate. So each stretch has a mean.
        last = reported[-length * STRETCHES :]
        means = [statistics.fmean(last[i : i + length]) for i in range(0, len(last), length)]
        outcome.times = {"dtf": means}
        outcome.method = f"CUDA events, over the last {len(last)} of {WARM_UP + steps} steps"
    return outcome


def time_check(bench: Bench, check: Check, deadline: Deadline) -> Outcome:
    assert check.case.timed
    if bench.report.status_of(correctness.PHASE, check.name) == Status.HUNG:
        return Outcome(Status.NOT_REACHED, "it hangs")
    first = time_steps(bench, check, STRETCHES, deadline)
    if first.status != Status.PASSED:
        return first
    steps = int(check.case.timed.span / max(statistics.median(first.times["dtf"]), 5e-6))
    if steps <= STRETCHES:
        return first
    second = time_steps(bench, check, steps, deadline)
    # A rough time is better than none.
    second.times, second.method = second.times or first.times, second.method or first.method
    return second


def run_phase(bench: Bench, share: Deadline) -> None:
    for check in timed_among(bench.checks):
        deadline = Deadline(bench.check_seconds, share)
        bench.report.attempt(PHASE, check.name, deadline, partial(time_check, bench, check))
