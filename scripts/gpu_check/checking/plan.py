"""What a packed folder holds, and the checks that follow from it."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import Path

# The case that shows which libraries dtf finds. Every folder has it.
PROBE = "libraries"


@dataclass(frozen=True)
class Timed:
    # The function that builds it, on every side.
    kind: str
    sizes: dict[str, int]
    is_small: bool

    @property
    def is_training(self) -> bool:
        return self.kind.endswith("_train")

    @property
    def span(self) -> float:
        """The seconds for which each side runs it, so that all meet the same clocks."""
        return 0.02 if self.is_small else 0.6


@dataclass
class PackedCase:
    name: str
    # The digest of the one that made its bundles.
    compiler: str
    steps: int
    gpus: int
    tasks: int
    # The message with which it must fail, if any.
    error: str
    # For each result.
    tolerances: dict[str, float]
    has_ptx_bundle: bool
    convolves: bool
    sanitizers: list[str]
    timed: Timed | None

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(asdict(self), indent=1))

    @staticmethod
    def load(file: Path) -> "PackedCase":
        fields = json.loads(file.read_text())
        return PackedCase(**{**fields, "timed": fields["timed"] and Timed(**fields["timed"])})


@dataclass(frozen=True)
class Check:
    """One way to run a case."""

    case: PackedCase
    is_ptx_only: bool = False
    may_use_cudnn: bool = True

    @property
    def name(self) -> str:
        return self.case.name + ":ptx" * self.is_ptx_only + ":own" * (not self.may_use_cudnn)


class Plan:
    def __init__(self, folder: Path) -> None:
        listed = json.loads((folder / "plan.json").read_text())
        files = {name: folder / "cases" / name / "case.json" for name in listed["cases"]}
        self.cases = {name: PackedCase.load(file) for name, file in files.items() if file.exists()}
        self.missing = [name for name in files if name not in self.cases]
        self.stale = [c.name for c in self.cases.values() if c.compiler != listed["compiler"]]
        self.checks: list[Check] = []
        for case in self.cases.values():
            self.checks.append(Check(case))
            self.checks += [Check(case, is_ptx_only=True)] * case.has_ptx_bundle
            self.checks += [Check(case, may_use_cudnn=False)] * (
                case.convolves and case.name != PROBE
            )

    @staticmethod
    def save(folder: Path, compiler: str, names: list[str]) -> None:
        (folder / "plan.json").write_text(json.dumps({"compiler": compiler, "cases": names}))


def select(globs: str, names: Iterable[str]) -> list[str]:
    """A glob that matches a case also takes the other ways to run it."""

    def matches(name: str, glob: str) -> bool:
        return fnmatchcase(name, glob) or fnmatchcase(name.partition(":")[0], glob)

    names = list(names)
    for glob in globs.split(","):
        if not any(matches(name, glob) for name in names):
            raise LookupError(f"'{glob}' matches none of: {', '.join(names)}")
    return [name for name in names if any(matches(name, glob) for glob in globs.split(","))]
