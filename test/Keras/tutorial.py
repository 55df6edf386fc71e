# The Keras tutorial works as it is written, with both machines on loopback.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %tensorflow %s

import os
import shlex
from pathlib import Path

from harness import Cluster, assert_mentions, scratch, tool
from manual import ROOT, blocks_of

PAGE = ROOT / "docs/keras-tutorial.md"
os.mkdir(folder := scratch("") + ".folder")
os.chdir(folder)

with Cluster(worker=2) as cluster:
    (text,) = (block.text for block in blocks_of(PAGE, "json"))
    for name, address in zip(
        ("first:2222", "second:2222"), cluster.addresses["worker"], strict=True
    ):
        text = text.replace(name, address)
    Path("cluster.json").write_text(text)
    certify, serve = (shlex.split(block.text) for block in blocks_of(PAGE, "sh"))
    tool(*certify)
    assert_mentions(cluster.spawn(*serve).stderr.readline(), "serving")
    script = {}
    for block in blocks_of(PAGE, "python"):
        exec(block.text, script)

assert {block.language for block in blocks_of(PAGE)} == {"json", "python", "sh"}
assert script["model"].optimizer.iterations == 3 * 5 * 29
assert script["model"].history.history["val_accuracy"][-1] > 0.9
assert Path("trained.keras").exists() and Path("progress/fit.npz").exists()
