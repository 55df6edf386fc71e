"""The table of cases."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..writing import Function, Model

Build = Callable[[Model, Function], None]


@dataclass(frozen=True)
class Case:
    build: Build
    # It must then do so with the CPU's message.
    must_fail: bool = False
    # Also runs it from a bundle without cubins.
    also_as_ptx: bool = False
    # The tools of compute-sanitizer that run it.
    sanitizers: tuple[str, ...] = ()
    # Its convolutions, if it has any, are meant for cuDNN.
    uses_cudnn: bool = True
    gpus: int = 1
    tasks: int = 1
    # Enough for a step to be issued, captured as a graph and replayed, even if its buffers alternate.
    steps: int = 7
    # For dtf-compile.
    flags: tuple[str, ...] = ()


CASES: dict[str, Case] = {}


def case(**settings: Any) -> Callable[[Build], None]:
    def register(build: Build) -> None:
        CASES[build.__name__] = Case(build, **settings)

    return register
