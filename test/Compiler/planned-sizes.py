# The planner counts what a run will really hold, and its splits survive the rewriting of requests.
# RUN: %python %s

import json
import re

import numpy as np
from graphs import dims, fed, node
from harness import Cluster, assert_mentions, scratch, tool
from training import folder


def cluster(*caps):
    hosts = Cluster(worker=len(caps)).addresses["worker"]
    tasks = [{"host": host, "memory": cap} for host, cap in zip(hosts, caps, strict=True)]
    return f"--cluster={scratch('.json', json.dumps({'worker': tasks}))}"


def feed(name, *shape):
    np.save(path := scratch(".npy"), np.zeros(shape, np.float32))
    return f"--feed={name}={path}"


# The scores take 32 MiB, through sizes that are not the first and that pass a reshape.
SCORES = scratch(
    ".pbtxt",
    fed("x", "FLOAT", -1, -1, 16)
    + node(
        "sizes",
        "Const",
        value=f"tensor {{ dtype: DT_INT32 tensor_shape {{ {dims([3])} }} int_val: [8, -1, 8] }}",
    )
    + node("h", "Reshape", "x", "sizes")
    + node("t", "Tanh", "h")
    + node("s", "BatchMatMulV2", "t", "t", adj_y="b: true")
    + node("y", "L2Loss", "s"),
)
flags = SCORES, "--fetch=y", "--auto-place=latency", feed("x", 8, 512, 16)
tool("dtf-run", *flags, cluster("16M", "100M"))
assert_mentions(
    tool("dtf-run", *flags, cluster("16M", "16M"), status=1).stderr, "no placement that fits"
)
text = tool("dtf-compile", *flags, cluster("16M", "100M"), "--explain").stdout
assert 32 <= float(re.search(r"([\d.]+) MiB +100", text)[1]) < 40, text

# A SavedModel's variables that no signature reads are never loaded. Keras exports such copies.
MATRIX = {"dtype": "type: DT_FLOAT", "shape": f"shape {{ {dims([1024, 1024])} }}"}
graph = fed("x", "FLOAT", 1, 1024) + "".join(
    node(f"v{i}", "VarHandleOp", **MATRIX) for i in range(6)
)
graph += node("w", "ReadVariableOp", "v0") + node("y", "MatMul", "x", "w")
(model := folder()).mkdir()
(model / "saved_model.pbtxt").write_text(f"meta_graphs {{ graph_def {{ {graph} }} }}")
flags = "--fetch=y", "--auto-place=latency", cluster("10M", "10M"), "--explain"
assert "split" not in tool("dtf-compile", model, *flags).stderr
assert_mentions(
    tool("dtf-compile", scratch(".pbtxt", graph), *flags, status=1).stderr, "no placement that fits"
)

# These flags rewrite what the program asks for, and not where a split puts its parts.
pinned = scratch(".pbtxt", graph.replace('device: ""', 'device: "/job:gone/task:3"'))
for rewrite in ("--clear-devices", "--remap-device=/job:gone/task:3=/job:worker"):
    for split in (["--split-columns=v0"], ["--split-variables=1M"]):
        flags = "--fetch=y", cluster("1G", "1G"), "--auto-place=latency", rewrite, *split
        text = tool("dtf-compile", pinned, *flags, "--explain").stdout
        assert len(re.findall(r"task:\d/device:CPU:0 +\d+ +2.0 MiB", text)) == 2, text
