# RUN: %python %s
"""TensorFlow's own gradients and optimizers, divided. With an argument, it tries every way."""

import itertools
import sys
from pathlib import Path

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool

GRAPH = str(Path(__file__).parent / "Inputs" / "training.pb")
generator = np.random.default_rng(0)
FEEDS = {
    "x": generator.normal(size=(8, 12)),
    "ids": generator.integers(23, size=(8, 3)),
    "labels": generator.integers(4, size=8),
}
PS, RING = "--replicas=3 --gradient-exchange=ps", "--replicas=3 --gradient-exchange=all-reduce"
WAYS = {
    "dense": [RING + " --bucket-size=200", "--split-columns=dense/Variable"],
    "sparse": [RING, "--split-variables=0"],
    "scattered": ["--replicas=2 --micro-batches=2 --split-variables=0"],
    "image": [PS],
    "normalized": [RING],
    "fused": [],
}
if sys.argv[1:]:
    everything = [*set(itertools.chain(*WAYS.values())), "--split-rows=*", "--split-columns=*"]
    WAYS = dict.fromkeys(WAYS, everything)
spaces = (f"--namespace={number}" for number in itertools.count())


def train(model, flags="", feeds=FEEDS, steps=3):
    """Returns all the variables afterwards."""
    flags = [*flags.split(), cluster.connect(), next(spaces)]
    run(
        GRAPH,
        f"--init={model}/init",
        f"--target={model}/step",
        f"--steps={steps}",
        *flags,
        feeds=feeds,
    )
    return run(GRAPH, f"--fetch={model}/state", *flags)[f"{model}/state"]


with Cluster(ps=2, worker=3) as cluster:
    cluster.start_all()
    for model, ways in WAYS.items():
        want = train(model) if ways else None
        for way in ways:
            shares = " --batch-statistics=shared" * (model in ("normalized", "fused"))
            np.testing.assert_allclose(
                train(model, way + shares), want, 1e-4, 1e-5, err_msg=f"{model}: {way}"
            )

    # With their own statistics, two replicas take the mean of the steps that each half would take.
    for model, name in ("normalized", "moments/mean"), ("fused", "FusedBatchNorm"):
        halves = [{key: rows[i : i + 4] for key, rows in FEEDS.items()} for i in (0, 4)]
        want = np.mean([train(model, feeds=half, steps=1) for half in halves], axis=0)
        got = train(model, "--replicas=2 --batch-statistics=per-replica", steps=1)
        np.testing.assert_allclose(got, want, 1e-4, 1e-5, err_msg=model)

        said = tool(
            "dtf-compile",
            GRAPH,
            f"--target={model}/step",
            "--explain",
            "--micro-batches=2",
            status=1,
        )
        assert_mentions(
            said.stderr, f"'{model}/{name}", "mixes the rows", "--batch-statistics=per-replica"
        )

    def failure(flags, **changed):
        np.savez(feeds := scratch(".npz"), **FEEDS | changed)
        return tool(
            "dtf-run",
            GRAPH,
            "--init=sparse/init",
            "--target=sparse/step",
            f"--feed={feeds}",
            *flags.split(),
            cluster.connect(),
            next(spaces),
            status=1,
        ).stderr

    assert_mentions(failure(PS, labels=FEEDS["labels"][:7]), "'labels'", "as many rows", "7", "8")
    assert_mentions(failure("--micro-batches=9"), "at least 9 rows")
    assert_mentions(
        failure("--split-variables=0", ids=FEEDS["ids"] + 30), "outside the table", "23"
    )
