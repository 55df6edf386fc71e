"""What the phases of one run share."""

from dataclasses import dataclass

from .plan import Check
from .report import Report
from .runtime import Runtime


@dataclass
class Bench:
    runtime: Runtime
    report: Report
    # Those that the user has asked for.
    checks: list[Check]
    # The limit of one check.
    check_seconds: float
    # How many checks run at once, where nothing is timed.
    jobs: int
    gpus: int = 0
    is_standin: bool = False
    # The library that dtf uses.
    cublas: str = ""
