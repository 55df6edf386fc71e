# RUN: %python %s
"""Random models train alike however they are divided. Takes a first seed and a number of them."""

import itertools
import sys

from harness import Cluster, run, scratch
from models import Model, assert_close, batch

# The last step's results depend on every weight's two updates before it.
STEPS = ["--init=init", "--steps=3", "--timeout=60"]
# Each seed tries one line of each list.
BATCH = [
    "--replicas=3 --gradient-exchange=all-reduce --bucket-size=1K",
    "--replicas=2 --micro-batches=2 --gradient-exchange=ps",
    "--replicas=2 --micro-batches=3 --gradient-exchange=all-reduce --steps-in-flight=2",
    "--replicas=3 --split-variables=0",
    "--replicas=2 --split-columns=w0 --split-rows=w2",
]
SPLIT = [
    "--split-variables=0",
    "--split-columns=w*",
    "--split-rows=w*",
    "--split-columns=w[02468] --split-rows=w[13579]",
]

first, count = map(int, sys.argv[1:]) if sys.argv[1:] else (0, 4)
spaces = (f"--namespace={number}" for number in itertools.count())
with Cluster(ps=2, worker=3) as cluster:
    cluster.start_all()
    for seed in range(first, first + count):
        rows = [7, 12, 10][seed % 3]
        declared = "?" if seed % 2 else rows
        # Between them, the first seeds have every layer.
        layers = ["dense", *(Model.LAYERS * 2)[3 * seed :][:4]] if seed < 4 else None
        feeds = batch(seed, rows)

        def train(stages, flags="", seed=seed, declared=declared, layers=layers, feeds=feeds):
            path = scratch(".mlir", Model(seed, declared, layers, stages).text())
            axes = [f"--batch-axis={name}" for name in feeds if declared != "?"]
            flags = [*flags.split(), *axes, *STEPS, cluster.connect(), next(spaces)]
            return run(path, *flags, feeds=feeds)

        want = train(1)
        for stages, flags in [
            (1, BATCH[seed % len(BATCH)]),
            (1, SPLIT[seed % len(SPLIT)]),
            (3, f"--micro-batches={[3, 'auto', 4][seed % 3]}"),
        ]:
            assert_close(train(stages, flags), want, f"seed {seed} with {flags}")
