"""The one way in which all peers are timed."""

import time
from collections.abc import Callable, Iterator
from typing import Protocol

from ..plan import Timed

# Each side gives the mean step time of this many stretches of steps. Their median counts.
STRETCHES = 8
# A column of the summary, and its stretches.
Times = tuple[str, list[float]]


class Peer(Protocol):
    # How it takes its times.
    method: str

    def measure(self, timed: Timed) -> Iterator[Times]: ...


class Clock(Protocol):
    def mark(self) -> object:
        """The time at which the work so far ends."""

    def between(self, first: object, second: object) -> float:
        """The seconds between two marks, once the second has been reached."""


class HostClock:
    """For work that has no CUDA events to offer. Each mark waits for it."""

    def __init__(self, wait: Callable[[], object]) -> None:
        self.wait = wait

    def mark(self) -> float:
        self.wait()
        return time.perf_counter()

    def between(self, first: object, second: object) -> float:
        assert isinstance(first, float) and isinstance(second, float)
        return second - first


def time_calls(call: Callable[[], object], clock: Clock, span: float) -> list[float]:
    def measure(count: int, stretches: int) -> list[float]:
        marks = [clock.mark()]
        for _ in range(stretches):
            for _ in range(count):
                call()
            marks.append(clock.mark())
        return [clock.between(*marks[i : i + 2]) / count for i in range(stretches)]

    # The first calls compile and tune.
    measure(3, 1)
    guess = min(measure(2, 2))
    return measure(max(int(span / STRETCHES / max(guess, 5e-6)), 1), STRETCHES)
