# Checkpoints and SavedModels as TensorFlow wrote them. Inputs/generate_models.py made these.
# RUN: %python %s

import shutil
from pathlib import Path

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool
from training import folder, steps_saved

MODELS = Path(__file__).parent / "Inputs" / "models"
EXPECTED = np.load(MODELS / "expected.npz")
META = [str(MODELS / "checkpoint" / "model.meta"), "--clear-devices"]
SAVED = str(MODELS / "saved2")


def check(got, name):
    np.testing.assert_allclose(got[name], EXPECTED[name], rtol=1e-4, atol=1e-5)


for path in ("", "model", "model.index"):
    got = run(
        *META,
        f"--restore={MODELS}/checkpoint/{path}",
        "--fetch=y",
        "--fetch=found",
        feeds={"x": EXPECTED["x"]},
    )
    check(got, "y")
    assert got["found"].tolist() == [7, -1]

# Under --logdir the graph's own initializers and queue runners run, and the input's end is the run's.
tool("dtf-run", *META, "--target=train", "--steps=100", f"--logdir={(logdir := folder())}")
assert steps_saved(logdir) == [0, 3]
assert run(*META, f"--restore={logdir}", "--fetch=y", feeds={"x": np.zeros((1, 300))})[
    "y"
].tolist() == [[13, 14]]

# What the graph's own saver writes, it and --restore read.
restore = f"--restore={MODELS}/checkpoint"
tool("dtf-run", *META, restore, "--target=save/Identity_6", f'--feed=save/Const="{logdir}/own"')
assert len(list(logdir.glob("own*"))) == 4
check(run(*META, f"--restore={logdir}/own", "--fetch=y", feeds={"x": EXPECTED["x"]}), "y")

features = {"features": EXPECTED["x"]}
check(run(SAVED, feeds=features), "scores")
assert run(SAVED, "--entry=index", '--feed=words=["blue","pink","red"]')["ids"].tolist() == [
    2,
    -1,
    0,
]
assert run(SAVED, "--fetch=ids", '--feed=words=["green"]')["ids"].tolist() == [1]
assert run(str(MODELS / "saved1"), "--entry=triple", "--feed=x=[[2]]")["y"].tolist() == [[6]]
for flags, words in [
    ([SAVED, "--entry=nothing"], ["no signature 'nothing'", "index, serving_default"]),
    ([SAVED, "--feed=feature=1"], ["feed 'feature'", "which has features"]),
    ([SAVED], ["no value is fed for 'features'"]),
    ([str(MODELS / "saved1")], ["pass --entry with one of parse, triple"]),
    (
        [str(MODELS / "saved1"), "--entry=parse", '--feed=examples=[""]'],
        ["example 0: feature 'x'", "required"],
    ),
    ([str(MODELS)], ["without a saved_model.pb"]),
    (["s3://bucket/model"], ["s3://", "not supported"]),
]:
    assert_mentions(tool("dtf-run", *flags, status=1).stderr, *words)

with Cluster(worker=1) as cluster:
    # A model may run again on a live cluster, but never on another's weights.
    cluster.start_all()
    for _ in range(2):
        check(run(SAVED, cluster.connect(), feeds=features), "scores")
    squatter = """func.func @main(%x: tensor<f32>) {
      %v = dtf.variable "Variable" : tensor<f32>
      dtf.assign %v, %x : tensor<f32>
      return
    }"""
    tool("dtf-run", scratch(".mlir", squatter), cluster.connect(), "--feed=x=1")
    other = [str(MODELS / "saved1"), cluster.connect(), "--entry=triple", "--feed=x=[[2]]"]
    assert_mentions(tool("dtf-run", *other, status=1).stderr, "Variable", "--namespace")
    assert run(*other, "--namespace=other")["y"] == 6

# The text has no weights, moves with its archive, and is refused with another's.
(first := folder()).mkdir()
tool("dtf-translate", "--import-tensorflow", SAVED, "-o", f"{first}/model.mlir")
assert "dtf.weights" in (text := (first / "model.mlir").read_text()) and '"0x' not in text
shutil.move(first, moved := folder())
tool("dtf-compile", f"{moved}/model.mlir", "-o", bundle := scratch(".dtfb"))
check(run(bundle, feeds=features), "scores")
archive = dict(np.load(moved / "model.weights.npz"))
for arrays, words in [
    ({k: v + 1 for k, v in archive.items()}, "is not the f32[300] that was stored"),
    ({"a": 1}, "another program"),
]:
    np.savez(moved / "model.weights.npz", **arrays)
    assert_mentions(
        tool("dtf-compile", f"{moved}/model.mlir", "-o", bundle, status=1).stderr, words
    )

assert_mentions(
    tool("dtf-translate", "--inspect", META[0]).stdout,
    "A MetaGraphDef",
    "Inputs:\n  x  f32[?, 300]\n",
    "\n  y  AddV2  f32[?, 2]\n",
    "\n  train  NoOp\n",
    "bias  f32[2]  saved as offset",
    "w/part_1  f32[100, 2]  saved as w, part 300 2 100,100:0,2",
    "/device:CPU:1  ",
)
assert_mentions(
    tool("dtf-translate", "--inspect", str(MODELS / "saved1")).stdout,
    "\n  triple\n    feed  x  f32[?, 1]",
    "a run that needs them: none",
)
