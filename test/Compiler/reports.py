# --explain and --plan show where things are and what travels, even for a large graph.
# RUN: %python %s

import re
from pathlib import Path
from xml.etree import ElementTree

from harness import Cluster, assert_mentions, scratch, tool
from programs import function

CLUSTER = f"--cluster={Cluster(ps=1, worker=1).file}"
ROW = "tensor<256xf32>"


def model(layers, ops):
    lines, last = [], "x"
    for layer in range(layers):
        lines.append(
            f'%v{layer} = dtf.variable "v{layer}" on "/job:ps" : {ROW} loc("layer_{layer}/w")'
        )
        lines.append(f'%w{layer}:2 = dtf.read %v{layer} : {ROW} loc("layer_{layer}/w/read")')
        for op in range(ops):
            lines.append(
                f'%t{layer}_{op} = dtf.mul %{last}, %w{layer} : {ROW} loc("layer_{layer}/block/op_{op}")'
            )
            last = f"t{layer}_{op}"
    return scratch(".mlir", function({"x": ROW}, lines, {last: ROW}))


text = tool("dtf-compile", model(2, 3), CLUSTER, "--explain=layer_1/w/read").stdout
assert re.search(r"/job:worker\S+ +6 +0 B +0 B .+ 2(\.0)? KiB \(2\) +0 B \(0\)", text), text
assert re.search(r"/job:ps\S+ +2 +2(\.0)? KiB .+ 0 B \(0\) +2(\.0)? KiB \(2\)", text), text
assert_mentions(
    text, "'layer_1/w/read' (dtf.read) is on /job:ps", "goes with the resource", "asks for /job:ps"
)

for layers, ops, wanted in [
    (2, 3, "layer_1/block/op_2"),
    (10, 500, "layer_9/block"),
    (500, 10, "layer_0 to layer_40"),
]:
    tool("dtf-compile", model(layers, ops), CLUSTER, f"--plan={(svg := scratch('.svg'))}")
    words = [element.text for element in ElementTree.parse(svg).iterfind(".//{*}text")]
    assert wanted in words and "/job:ps/task:0" in words and any("KiB" in word for word in words), (
        words
    )
    assert Path(svg).read_text().count('class="node"') <= 30

error = tool("dtf-compile", model(2, 3), CLUSTER, "--explain=layer_1/w/raed", status=1).stderr
assert_mentions(error, "the run needs no node 'layer_1/w/raed'", "'layer_1/w/read'")

# The layers of a SavedModel lie within calls, and its variables have names of their own.
lines, last = [], "x"
for layer in range(12):
    scope, task = f"call/inner/model/dense_{layer}", "ps" if layer < 6 else "worker"
    lines += [
        f'%v{layer} = dtf.variable "v{layer}" on "/job:{task}" : {ROW} loc("model/kernel_{layer}")',
        f'%w{layer}:2 = dtf.read %v{layer} : {ROW} loc("{scope}/read")',
        f'%t{layer} = dtf.mul %{last}, %w{layer} on "/job:{task}" : {ROW} loc("{scope}/mul")',
        f'%u{layer} = dtf.tanh %t{layer} on "/job:{task}" : {ROW} loc("{scope}/tanh")',
    ]
    last = f"u{layer}"
nested = scratch(".mlir", function({"x": ROW}, lines, {last: ROW}))
text = tool("dtf-compile", nested, CLUSTER, "--explain").stdout
assert re.search(r"^\.\.\./dense_0 +ps:0 +4 +1(\.0)? KiB$", text, re.M), text
assert re.search(r"^\.\.\./dense_5 +ps:0 +worker:0 +1 +1(\.0)? KiB$", text, re.M), text
