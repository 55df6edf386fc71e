# RUN: %python %s
"""The way that gradients travel follows the cluster's figures."""

import json
from pathlib import Path

from harness import Cluster, assert_mentions, scratch, tool

W, X = "tensor<512x512xf32>", "tensor<?x512xf32>"
LAYERS = "\n".join(
    f"""%v{i} = dtf.variable "w{i}" : {W}
        %w{i}, %t{i} = dtf.read %v{i} : {W}
        %x{i + 1} = dtf.matmul %x{i}, %w{i} : ({X}, {W}) -> {X}"""
    for i in range(4)
)
PROGRAM = scratch(
    ".mlir",
    f"""func.func @main(%x0: {X}) {{
      {LAYERS}
      %rate = dtf.constant dense<0.1> : tensor<f32>
      %step = dtf.minimize %x4 by sgd(%rate) : {X}, tensor<f32>
      return
    }}""",
)


def choice(servers, **worker):
    cluster = {
        "ps": [f"localhost:{100 + i}" for i in range(servers)],
        "worker": [{"host": f"localhost:{200 + i}", **worker} for i in range(4)],
    }
    flags = [f"--cluster={scratch('.json', json.dumps(cluster))}", "--replicas=4", "--cpu=portable"]
    return tool("dtf-compile", PROGRAM, *flags, "-o", scratch(".dtfb")).stderr


assert_mentions(choice(1), "the replicas use an all-reduce", "predicted")
assert_mentions(choice(4), "the replicas use parameter servers")
assert_mentions(choice(1, links={"worker": {"bandwidth": 1e7}}), "use parameter servers")
assert_mentions(choice(1, memory="5M"), "use parameter servers", "all-reduce does not fit")

# A variable that will be split does not keep the small ones off a task, whatever else is divided.
TABLE = "tensor<4096x512xf32>"
text = Path(PROGRAM).read_text().replace("%v0 =", f'%table = dtf.variable "table" : {TABLE}\n%v0 =')
flags = [f"--cluster={Cluster(ps=4, worker=2).file}", "--split-variables=2M", "--replicas=2"]
plan = tool("dtf-compile", scratch(".mlir", text), *flags, "--explain").stdout
assert all(f"/job:ps/replica:0/task:{task}/" in plan for task in range(4)), plan
