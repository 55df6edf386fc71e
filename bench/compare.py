"""Times the workloads on dtf, TensorFlow, JAX, PyTorch, ONNX Runtime and IREE.

bench/requirements.txt lists what it needs. It prints the table of docs/performance.md.
"""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

from comparison.engines import PEERS, add_flags, best_of, chosen, race, start_peers
from comparison.limits import Limits
from comparison.workloads import WORKLOADS

FRAMEWORKS = {
    "tensorflow": "TensorFlow",
    "jax": "JAX",
    "pytorch": "PyTorch",
    "onnxruntime": "ONNX Runtime",
    "iree": "IREE",
}


def milliseconds(seconds: float | None) -> str:
    return f"{float(f'{seconds * 1e3:.3g}'):g}" if seconds else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_flags(parser, list(PEERS), seconds=0.7)
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the speed-ups")
    flags = parser.parse_args()
    limits = Limits.measure()
    print(f"{limits}\n")
    heads = [
        "ms per step",
        "dtf",
        *FRAMEWORKS.values(),
        "TensorFlow over dtf",
        "Share of the limit",
    ]
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    speedups: dict[str, dict[str, float]] = {}
    with ExitStack() as cleanup:
        peers = start_peers(flags, cleanup)
        for name, workload in chosen(WORKLOADS, flags).items():
            times = race(name, workload, peers, flags)
            theirs = {title: best_of(times, framework) for framework, title in FRAMEWORKS.items()}
            rows = {name: "dtf"}
            if workload.cluster:
                rows = {f"{name}, gRPC": "dtf+grpc", f"{name}, shared memory": "dtf"}
            for row, label in rows.items():
                ours = times[label]
                speedups[row] = {title: time / ours for title, time in theirs.items() if time}
                cells = [row, *map(milliseconds, [ours, *theirs.values()])]
                cells += [f"{speedups[row]['TensorFlow']:.2f}"]
                cells += [limits.share(workload, ours, over_tcp=label == "dtf+grpc")]
                print(f"| {' | '.join(cells)} |", flush=True)
    if flags.chart:
        from comparison.chart import draw

        draw(speedups, list(FRAMEWORKS.values()), flags.chart)
    return 0


if __name__ == "__main__":
    sys.exit(main())
