"""Fits a line to points in NumPy arrays, with its weights on a parameter server.

python3 main.py localhost:2222 localhost:2223
"""

import sys

import dtf
import numpy as np

WEIGHTS = "!dtf.variable<tensor<2x1xf32>>"


def build() -> dtf.Graph:
    graph = dtf.Graph()
    graph.entry("init")
    weights = graph.op("variable", shared_name="weights", types=WEIGHTS)
    graph.op("assign", weights, graph.constant(np.zeros((2, 1), np.float32)))

    graph.entry("train")
    x, y = graph.feed("x", "tensor<?x2xf32>"), graph.feed("y", "tensor<?x1xf32>")
    weights = graph.op("variable", shared_name="weights", types=WEIGHTS)
    line = graph.op("read", weights, name="line")
    miss = graph.op("sub", graph.op("matmul", x, line), y)
    loss = graph.op("reduce", graph.op("mul", miss, miss), reduction="mean", axes=[0, 1])
    graph.op("minimize", loss, graph.constant(np.float32(0.5)), optimizer="sgd")
    graph.fetch(line)
    return graph


def main(ps: str, worker: str) -> None:
    cluster = {"ps": [ps], "worker": [worker]}
    x = np.stack([np.linspace(-1, 1, 20), np.ones(20)], axis=1)
    with dtf.Task(cluster, "ps:0"), dtf.Task(cluster, "worker:0") as task:
        session = dtf.Session(task)
        bundle = session.compile(build(), place=lambda node: "/job:ps" if node.is_resource else "")
        session.load(bundle, "init").run()
        fetches = session.load(bundle, "train").run({"x": x, "y": x @ [[3], [-2]]}, steps=100)
    print("slope {:.3f}, offset {:.3f}".format(*fetches["line"].flat))


if __name__ == "__main__":
    main(*sys.argv[1:])
