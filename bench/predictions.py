"""Compares what --explain predicts from a calibration with real runs, on one core for each task."""

import json
import sys

import models
from planned_runs import Workers, plan

LATENCY, THROUGHPUT = "--auto-place=latency", "--auto-place=throughput"
MLP = (784, 1024, 1024, 10)

# The model, the MiB that each task is capped at, and the flags.
CASES: dict[str, tuple[str, int, list[str]]] = {
    "transformer, one task": (models.transformer(), 0, []),
    "transformer, pipelined": (models.transformer(), 0, [THROUGHPUT]),
    "A^3 + B^3, for latency": (models.cubes(1000), 0, [LATENCY]),
    "perceptron with Adam, one task": (models.perceptron(128, MLP, "adam"), 0, []),
    "perceptron, weights on the other": (models.perceptron(100, MLP, "sgd", "/task:1"), 0, []),
    "perceptron of 72 MiB, caps of 56": (models.perceptron(256, [1024] * 17), 56, [LATENCY]),
    "convolutions with SGD, one task": (models.convolutional(), 0, []),
    "elementwise, one task": (models.elementwise(2048), 0, []),
    "transfer of 16 MiB": (models.transfer(16), 0, []),
}


def main() -> int:
    with Workers() as workers:
        cluster = json.loads(workers.calibrate())
    print(f"{'':34}{'ms predicted':>13}{'measured':>9}{'error':>7}   MiB predicted/measured")
    met = 0
    for name, (model, cap, flags) in CASES.items():
        for task in cluster["worker"].values():
            task["memory"] = cap << 20
        planned = plan(model, json.dumps(cluster), *flags)
        with Workers(flags=[f"--memory-limit={cap}M"] if cap else []) as workers:
            seconds, peaks = workers.measure(planned)
        met += planned.compare(name, seconds, peaks)
    print(f"{met} of {len(CASES)} are within 20% in time and 10% in memory (at least 6 must be)")
    return 0 if met >= 6 else 1


if __name__ == "__main__":
    sys.exit(main())
