"""What a workload is made of. Each framework spells these ops in its own way."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal

Array = Any
Role = Literal["data", "weights", "frozen"]


class Inexpressible(Exception):
    """The framework has no way to run the workload."""


@dataclass(frozen=True)
class Parameter:
    shape: tuple[int, ...]
    role: Role
    mean: float = 0
    spread: float = 1
    #: If not 0, the elements are integers below it.
    classes: int = 0


class Ops:
    """Images are NHWC and filters HWIO. Arrays have Python's arithmetic operators."""

    def __getattr__(self, op: str) -> Callable[..., Array]:
        raise Inexpressible(op)

    def device(self, name: str) -> AbstractContextManager[Any]:
        return nullcontext()

    def data(self, *shape: int) -> Array:
        return self.parameter(Parameter(shape, "data"))

    def labels(self, batch: int, classes: int) -> Array:
        return self.parameter(Parameter((batch,), "data", classes=classes))

    def weights(self, *shape: int, role: Role = "weights") -> Array:
        return self.parameter(Parameter(shape, role, spread=math.prod(shape[:-1]) ** -0.5))

    def filled(self, size: int, value: float) -> Array:
        return self.parameter(Parameter((size,), "weights", mean=value, spread=0))


@dataclass(frozen=True)
class Optimizer:
    rule: Literal["sgd", "momentum", "adam"]
    rate: float


@dataclass(frozen=True)
class Workload:
    """A step minimises what the model gives if there is an optimizer, and else stores it."""

    model: Callable[[Ops], Array]
    optimizer: Optimizer | None = None
    #: Tasks per job. Weights are on the ps, and all else by default on the first worker.
    cluster: dict[str, int] = field(default_factory=dict)
    #: What bounds a step: arithmetic, bytes that are copied or sent, or round trips.
    flops: float = 0
    moved_bytes: float = 0
    round_trips: int = 0
