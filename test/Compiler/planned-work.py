# The planner counts the work that ops really do, such as reading a constant unless it has one value.
# RUN: %python %s

import json
import re

import numpy as np
from harness import scratch, tool

SIZE = 1 << 16
# Memory is so slow here that the prediction is all traffic.
SPEEDS = {"cpu": {"cache_bandwidth": 1e6, "memory_bandwidth": 1e6}}
HARDWARE = scratch(".json", json.dumps({"worker": [{"host": "a:1", "speeds": SPEEDS}]}))


def predicted_seconds(source):
    program = f"""!t = tensor<{SIZE}xf32>
func.func @main(%x: !t) -> !t {{
  {source}
  %y = dtf.add %x, %w : !t
  return %y : !t
}}"""
    flags = f"--cluster={HARDWARE}", "--explain"
    text = tool("dtf-compile", scratch(".mlir", program), *flags).stdout
    number, unit = re.search(r"a step takes ([\d.]+) (\w+)", text).groups()
    return float(number) * {"us": 1e-6, "ms": 1e-3, "s": 1}[unit]


elements = np.arange(SIZE, dtype=np.float32).tobytes().hex()
constant = predicted_seconds(f'%w = dtf.constant dense<"0x{elements}"> : !t')
variable = predicted_seconds('%v = dtf.variable "w" : !t\n%w, %done = dtf.read %v : !t')
splat = predicted_seconds("%w = dtf.constant dense<2.0> : !t")
np.testing.assert_allclose([constant, splat], [variable, variable * 2 / 3], rtol=0.02)

# An update that has taken in its gradient's product still counts that product.
slow = scratch(
    ".json", json.dumps({"worker": [{"host": "a:1", "speeds": {"cpu": {"flops": 1e6}}}]})
)


def seconds_to_train(batch):
    program = f"""!x = tensor<{batch}x512xf32>
!w = tensor<512x512xf32>
func.func @main(%x: !x, %slope: !x) {{
  %w = dtf.variable "w" : !w
  %gradient = dtf.matmul %x transposed, %slope : (!x, !x) -> !w
  %square = dtf.mul %gradient, %gradient : !w
  dtf.assign_sub %w, %square : !w
  return
}}"""
    lowered = tool(
        "dtf-opt",
        path := scratch(".mlir", program),
        "--dtf-partition-pipeline",
        "--dtf-lowering-pipeline",
    ).stdout
    assert ("= dtf.matmul" in lowered) == (batch > 256), lowered
    text = tool("dtf-compile", path, f"--cluster={slow}", "--explain").stdout
    return float(re.search(r"a step takes ([\d.]+) s", text)[1])


np.testing.assert_allclose(seconds_to_train(256), seconds_to_train(512) / 2, rtol=0.1)
