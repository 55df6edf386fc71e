"""Compares what --explain predicts from a calibration with real runs, on one core for each task.

Arguments pick the cases whose names contain them.
"""

import json
import sys

import models
from measuring import verdict
from planned_runs import Workers, plan

LATENCY, THROUGHPUT = "--auto-place=latency", "--auto-place=throughput"
MLP = (784, 1024, 1024, 10)

# The model, the cap on each task, and the flags.
CASES: dict[str, tuple[str, str, list[str]]] = {
    "transformer, one task": (models.transformer(), "", []),
    "transformer, pipelined": (models.transformer(), "", [THROUGHPUT]),
    "A^3 + B^3, for latency": (models.cubes(1000), "", [LATENCY]),
    "perceptron with Adam, one task": (models.perceptron(128, MLP, "adam"), "", []),
    "perceptron, weights on the other": (models.perceptron(100, MLP, "sgd", "/task:1"), "", []),
    "perceptron of 72 MiB, caps of 56": (models.perceptron(256, [1024] * 17), "56M", [LATENCY]),
    "convolutions with SGD, one task": (models.convolutional(), "", []),
    "elementwise, one task": (models.elementwise(2048), "", []),
    "transfer of 16 MiB": (models.transfer(16), "", []),
}


def main() -> int:
    time_errors, memory_errors = [], []
    print(f"{'':34}{'ms predicted':>13}{'measured':>9}{'error':>7}   MiB predicted/measured")
    with Workers() as workers:
        cluster = json.loads(workers.calibrate())
        for name, (model, cap, flags) in CASES.items():
            if sys.argv[1:] and not any(word in name for word in sys.argv[1:]):
                continue
            for task in cluster["worker"].values():
                task["memory"] = cap or 0
            planned = plan(model, json.dumps(cluster), *flags)
            seconds, peaks = workers.measure(planned)
            time_errors.append(100 * (planned.seconds / seconds - 1))
            row = f"{name:34}{1e3 * planned.seconds:13.2f}{1e3 * seconds:9.2f}{time_errors[-1]:+6.0f}%"
            for task, predicted in sorted(planned.peaks.items()):
                memory_errors.append(100 * (predicted / peaks[task] - 1))
                row += f"   {predicted / 2**20:.1f}/{peaks[task] / 2**20:.1f} {memory_errors[-1]:+.0f}%"
            print(row, flush=True)
    met = [
        verdict("the worst error in time", max(map(abs, time_errors)), 20, "%"),
        verdict("the worst error in memory", max(map(abs, memory_errors)), 10, "%"),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
