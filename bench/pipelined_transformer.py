"""Runs a transformer on one core, and pipelined by the planner over two tasks of one core each."""

import sys

import models
from measuring import verdict
from planned_runs import Workers, plan


def main() -> int:
    with Workers() as workers:
        cluster = workers.calibrate()
        plans = [
            plan(models.transformer(), cluster, *flags)
            for flags in ([], ["--auto-place=throughput"])
        ]
        # They take turns and keep their best, since a machine's speed drifts.
        rounds = [[workers.measure(each, seconds=1)[0] for each in plans] for _ in range(3)]
    alone, pipelined = map(min, zip(*rounds, strict=True))
    print(
        f"one task {1e3 * alone:.1f} ms a step, two {1e3 * pipelined:.1f} ms: {alone / pipelined:.2f} times the throughput"
    )
    return 0 if verdict("the pipelined step", 100 * pipelined / alone, 100 / 1.7, "%") else 1


if __name__ == "__main__":
    sys.exit(main())
