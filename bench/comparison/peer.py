"""The process in which one framework runs workloads. It answers lines of JSON with the same."""

import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .ops import Array, Inexpressible, Workload
from .shapes import SHAPES
from .workloads import WORKLOADS

CHECKED_STEPS = 2


class Program(NamedTuple):
    #: Returns when the step has ended.
    step: Callable[[], object]
    #: The weights if it trains, and else the one output.
    results: Callable[[], list[Array]]


def initial_values(folder: Path) -> list[tuple[str, Array]]:
    """The role and the value of each parameter in order, as TensorFlow drew them."""
    with np.load(folder / "initial.npz") as saved:
        return [(name.split("_")[0], saved[name]) for name in saved.files]


def effects(workload: Workload, folder: Path, results: list[Array]) -> list[float]:
    """How large the output is, or how far each weight has moved."""
    sizes = []
    weights = [value for role, value in initial_values(folder) if role == "weights"]
    for index, result in enumerate(results):
        change = np.asarray(result, np.float64) - (weights[index] if workload.optimizer else 0)
        sizes.append(float(np.sqrt(np.sum(change * change))))
    return sizes


def mean_seconds(step: Callable[[], object], duration: float) -> float:
    step()
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < duration:
        step()
        count += 1
    return elapsed / count


class Peer:
    def __init__(self, module: str, loader: str) -> None:
        self.loader = getattr(importlib.import_module(f".{module}", __package__), loader)
        self.cleanup = ExitStack()

    def load(self, name: str, folder: str) -> bool:
        self.cleanup.close()
        self.workload, self.folder = (WORKLOADS | SHAPES)[name], Path(folder)
        try:
            self.program: Program = self.loader(self.workload, self.folder, self.cleanup)
        except Inexpressible:
            return False
        return True

    def step(self) -> None:
        self.program.step()

    def check(self) -> list[float]:
        for _ in range(CHECKED_STEPS):
            self.program.step()
        return effects(self.workload, self.folder, self.program.results())

    def time(self, duration: float) -> float:
        return mean_seconds(self.program.step, duration)


def main() -> None:
    # Frameworks print too.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    peer = Peer(*sys.argv[1:])
    with peer.cleanup:
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            answer: Any = getattr(peer, method)(*arguments)
            print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
