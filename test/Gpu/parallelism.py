# Two GPUs of one process share a batch, or a model.
# RUN: %python %s

from harness import run, scratch, tool
from models import Model, assert_close, batch

PROGRAM = scratch(
    ".mlir", Model(0, "?", ["dense", "dropout", "embedding"], optimizer="adam").text()
)
FEEDS = batch(0, 5)

want = run(PROGRAM, "--steps=3", "--placement-rules=" + scratch(".rules", "on /cpu:0"), feeds=FEEDS)
for way in "--replicas=2 --gradient-exchange=all-reduce", "--split-rows=w[02] --split-columns=w3":
    assert_close(run(PROGRAM, "--steps=3", *way.split(), feeds=FEEDS), want, way)
    plan = tool("dtf-compile", PROGRAM, "--gpus=2", "--explain", *way.split()).stdout
    assert "GPU:1" in plan.split("entry 'init'")[0], plan
