"""Times the planner on 50,000 ops and 64 devices. With --scaling, simulates larger clusters."""

import json
import sys
import time
from pathlib import Path

import models
from measuring import TOOLS, verdict
from planned_runs import call, read_plan, scratch


def cluster_of(workers: int) -> str:
    """Of typical hardware."""
    return f"--cluster={scratch('.json', json.dumps({'worker': [{}] * workers}))}"


def time_planning() -> bool:
    main = models.transformer(layers=720).split("func.func @main")[1]
    source = scratch(".mlir", "func.func @main" + main)
    ops = sum("dtf." in line and "dtf.constant" not in line for line in main.splitlines())
    assert ops >= 50_000, ops
    met = []
    for objective in ("latency", "throughput"):
        options = f"{cluster_of(64).lstrip('-')} auto-place={objective}"
        start = time.perf_counter()
        output = call(TOOLS / "dtf-opt", source, f"--dtf-partition-pipeline={options}")
        what = f"{ops} ops for {objective}, onto {output.count('func.func')} of 64 devices"
        met.append(verdict(what, time.perf_counter() - start, 60, "s"))
    return all(met)


def simulate_scaling() -> None:
    source = scratch(".mlir", models.perceptron(512, [2048] * 2049))
    print(
        "simulated: workers, those used, ms from step to step, speed-up, seconds to plan and predict"
    )
    alone = None
    for workers in (1, 4, 16, 64, 256, 1024):
        start = time.perf_counter()
        flags = ["--entry=main", "--auto-place=throughput", "--explain"]
        planned = read_plan(
            Path(), call(TOOLS / "dtf-compile", source, cluster_of(workers), *flags)
        )
        alone = alone or planned.seconds
        print(
            f"{workers:6}{len(planned.peaks):6}{1e3 * planned.seconds:10.1f}{alone / planned.seconds:8.1f}{time.perf_counter() - start:7.1f}",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:] == ["--scaling"]:
        simulate_scaling()
    else:
        sys.exit(0 if time_planning() else 1)
