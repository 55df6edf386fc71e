"""Runs a transformer on one core, and pipelined by the planner over two tasks of one core each.

It is the comparison's workload as TensorFlow writes it, so this needs TensorFlow.
"""

import sys

import tensorflow.compat.v1 as tf
from comparison.graphs import GraphOps, build
from comparison.workloads import WORKLOADS
from measuring import verdict
from planned_runs import Workers, scratch


def main() -> int:
    with tf.Graph().as_default() as graph:
        build(WORKLOADS["transformer"], GraphOps(has_ps=False))
    program = scratch(".pb")
    program.write_bytes(graph.as_graph_def().SerializeToString())
    with Workers() as workers:
        planning = [
            "--auto-place=throughput",
            f"--hardware={scratch('.json', workers.calibrate())}",
        ]
        commands = [[str(program), "--target=step", *flags] for flags in ([], planning)]
        # They take turns and keep their best, since a machine's speed drifts.
        rounds = [
            [workers.measure_command(each, "initialize", seconds=1)[0] for each in commands]
            for _ in range(3)
        ]
    for alone, pipelined in rounds:
        print(f"one task {1e3 * alone:.1f} ms a step, two {1e3 * pipelined:.1f} ms")
    alone, pipelined = map(min, zip(*rounds, strict=True))
    print(f"the best of each: {alone / pipelined:.2f} times the throughput")
    return 0 if verdict("the pipelined step", 100 * pipelined / alone, 100 / 1.7, "%") else 1


if __name__ == "__main__":
    sys.exit(main())
