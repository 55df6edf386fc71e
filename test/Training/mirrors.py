# RUN: %python %s
"""Under an all-reduce, the replicas' copies follow whatever else happens to the variables."""

from harness import Cluster, run, scratch
from models import Model, assert_close, batch
from training import folder

PROGRAM = scratch(".mlir", Model(0, "?", ["dense"], optimizer="adam").text())
FEEDS = batch(0, 9)
SETTER = "--replica-setter=balanced"
MIRRORED = ["--replicas=3", "--gradient-exchange=all-reduce"]

with Cluster(ps=1, worker=3) as cluster:
    tasks = cluster.start_all()

    def history(name, *way):
        def step(*flags):
            return run(
                PROGRAM, cluster.connect(), SETTER, f"--namespace={name}", *flags, feeds=FEEDS
            )

        logdir = folder()
        yield step(*way, f"--logdir={logdir}", "--steps=2")
        yield step(*way)
        # A program without mirrors trains, and so does one with fewer.
        step()
        yield step(*way)
        step(*way, "--replicas=2")
        yield step(*way)
        yield step(*way, f"--restore={logdir}", "--overwrite")
        yield step(*way, "--init=init")
        if way:
            tasks["worker", 2].kill()
            tasks["worker", 2].wait()
            cluster.start("worker", 2)
        yield step(*way, "--steps=2")
        # The variables at home are up to date.
        yield run(PROGRAM, "--entry=weights", cluster.connect(), SETTER, f"--namespace={name}")

    for index, pair in enumerate(
        zip(history("mirrored", *MIRRORED), history("plain"), strict=True)
    ):
        assert_close(*pair, f"run {index}")
