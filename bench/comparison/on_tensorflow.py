"""Runs a workload's graph in a session, and leaves it and its first values for the others."""

import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from measuring import start_tasks

from .graphs import GraphOps, build
from .ops import Array, Workload
from .peer import Program

SERVE = """import json, os, sys, tensorflow.compat.v1 as tf
job, index = (flag.split("=")[1] for flag in sys.argv[1:])
tf.train.Server(json.loads(os.environ["TF_CONFIG"]), job, int(index)).join()"""


def load(workload: Workload, folder: Path, cleanup: ExitStack) -> Program:
    ops = GraphOps("ps" in workload.cluster)
    with tf.Graph().as_default() as graph:
        results = build(workload, ops)
    (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    (folder / "results.txt").write_text(" ".join(result.op.name for result in results))
    target = ""
    if workload.cluster:
        target = (
            "grpc://" + start_tasks([sys.executable, "-c", SERVE], workload.cluster, cleanup)[0]
        )
    session = cleanup.enter_context(tf.Session(target, graph))
    session.run("initialize")

    def fetch_results() -> list[Array]:
        return list(session.run(results))

    if not (folder / "initial.npz").exists():
        np.savez(folder / "initial.npz", **session.run(ops.parameters))
    return Program(session.make_callable(graph.get_operation_by_name("step")), fetch_results)
