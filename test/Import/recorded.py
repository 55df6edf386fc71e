# Graphs that TensorFlow saved, with each form of control flow and of variables, give what it gave:
# directly, and through every stage as text.
# RUN: %python %s %S/Inputs

import sys

import numpy as np
from harness import Cluster, run, scratch, tool


def staged(graph, cluster, selection):
    imported, partitioned, lowered, bundle = map(scratch, [".mlir", ".mlir", ".mlir", ".dtfb"])
    tool("dtf-translate", "--import-tensorflow", graph, selection, "-o", imported)
    options = f"cluster={cluster.file} replica-setter=round-robin"
    tool("dtf-opt", imported, f"--dtf-partition-pipeline={options}", "-o", partitioned)
    tool("dtf-opt", partitioned, "--dtf-lowering-pipeline", "-o", lowered)
    tool("dtf-compile", lowered, "-o", bundle)
    return bundle


for name in ("frames", "functions"):
    graph, expected = f"{sys.argv[1]}/{name}.pb", np.load(f"{sys.argv[1]}/{name}.npz")
    x = expected["x"]
    for prepare in (lambda graph, *_: graph, staged):
        with Cluster(ps=2, worker=1) as cluster:
            cluster.start_all()
            results = {}
            for selection, steps, feeds in [
                ("--target=init", 1, None),
                ("--target=train", 2, {"x": x}),
                ("--target=train", 1, {"x": -x}),
                ("--fetch=trained", 1, None),
                ("--fetch=y", 1, {"x": x}),
                ("--fetch=draws", 2, None),
                ("--fetch=assorted", 1, {"x": x}),
            ]:
                program = prepare(graph, cluster, selection)
                results |= run(
                    program, cluster.connect(), selection, f"--steps={steps}", feeds=feeds
                )
            for key in ("trained", "y", "draws", "assorted"):
                np.testing.assert_allclose(
                    results[key], expected[key], 1e-5, 1e-6, err_msg=f"{name}: {key}"
                )
