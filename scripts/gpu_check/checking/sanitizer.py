"""The phase that runs a sample of the checks under compute-sanitizer."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from . import correctness
from .bench import Bench
from .plan import Check
from .processes import Deadline
from .report import Outcome, Status, timed_out
from .verdicts import judge_results

PHASE = "sanitizer"
# dtf checks each call itself, and NVIDIA's libraries make some that are meant to fail. The padding
# keeps an access beyond one block from landing in the next.
TOOLS = {"memcheck": ["--report-api-errors=no", "--padding=256"], "racecheck": []}
# After these it may still count errors, which then say nothing about the program.
REFUSAL = re.compile(
    r"^=+ .*(Device not supported|Not supported by platform|Unsupported architecture"
    r"|Internal Sanitizer|No attachable process|before first instrumented|injection library).*",
    re.I | re.M,
)
COUNT = re.compile(r"^=+ (?:ERROR|RACECHECK) SUMMARY: (\d+)", re.M)


def sample(checks: list[Check]) -> dict[str, tuple[str, Check]]:
    return {
        f"{tool} {check.name}": (tool, check)
        for tool in TOOLS
        for check in checks
        if tool in check.case.sanitizers and not check.is_ptx_only
    }


def find_sanitizer() -> str | None:
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return shutil.which("compute-sanitizer", path=f"{os.environ.get('PATH', '')}:{toolkit}/bin")


def sanitize(bench: Bench, program: str, tool: str, check: Check, deadline: Deadline) -> Outcome:
    if bench.report.status_of(correctness.PHASE, check.name) == Status.HUNG:
        return Outcome(Status.NOT_REACHED, "it hangs")
    under = [program, f"--tool={tool}", "--print-limit=10", "--show-backtrace=device", *TOOLS[tool]]
    run = bench.runtime.run(check, deadline, f"--steps={check.case.steps}", under=under)
    (process,) = run.processes
    said = process.output + process.errors
    if refusal := REFUSAL.search(said):
        return Outcome(Status.UNUSABLE, refusal[0].strip("= "))
    count = COUNT.search(said)
    # A run that is cut off has no summary, but may have reported something by then.
    if int(count[1]) if count else re.search(r"^=+ .*(Invalid __|Race reported)", said, re.M):
        lines = [line.strip("= ") for line in said.splitlines() if line.startswith("==")]
        return Outcome(Status.FINDING, " / ".join(filter(None, lines[1:12])))
    if run.is_cut_off:
        return timed_out(deadline, process)
    if not count:
        return Outcome(Status.FAILED, f"it gave no summary: {said.strip()[-1000:]}")
    outcome = judge_results(check, run, deadline, bench.runtime.packed)
    return Outcome(outcome.status, outcome.detail)


def run_phase(bench: Bench, share: Deadline) -> None:
    report, runs = bench.report, sample(bench.checks)
    # The sanitizer may know why a check has failed, so a few of those come first.
    suspects = [
        check
        for check in bench.checks
        if report.status_of(correctness.PHASE, check.name) in (Status.WRONG, Status.FAILED)
        and check.case.tasks == 1
        and not check.case.timed
    ]
    runs = {f"memcheck {check.name}": ("memcheck", check) for check in suspects[:4]} | runs
    report.expect(PHASE, runs)
    program = find_sanitizer()

    def attempt(name: str) -> None:
        refusals = [o for o in [*report.phases[PHASE].values()] if o.status == Status.UNUSABLE]
        if not program:
            why = "there is no compute-sanitizer on the PATH or in the Toolkit"
            report.record(PHASE, name, Outcome(Status.NOT_INSTALLED, why))
        elif refusals and not any(o.status == Status.PASSED for o in report.phases[PHASE].values()):
            report.record(PHASE, name, Outcome(Status.UNUSABLE, refusals[0].detail))
        else:
            deadline = Deadline(1.5 * bench.check_seconds, share)
            report.attempt(PHASE, name, deadline, partial(sanitize, bench, program, *runs[name]))

    with ThreadPoolExecutor(bench.jobs) as pool:
        list(pool.map(attempt, runs))
