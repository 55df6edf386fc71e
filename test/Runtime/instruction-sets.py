# A task can be held to any instruction set that its CPU has, and refuses the others.
# RUN: %python %s

from pathlib import Path

import numpy as np
from definitions import all_instruction_sets, instruction_sets
from harness import Cluster, assert_mentions, run, scratch, tool

flags = Path("/proc/cpuinfo").read_text().split()
SIGNS = {
    "avx2": "avx2",
    "avx2vnni": "avx_vnni",
    "avx512": "avx512bw",
    "avx512vnni": "avx512_vnni",
    "avx512bf16": "avx512_bf16",
}
for name, flag in SIGNS.items():
    assert (name in instruction_sets()) == (flag in flags), name
for name in set(all_instruction_sets()) - set(instruction_sets()):
    refusal = tool("dtf-run", "--serve", f"--instruction-set={name}", status=2).stderr
    assert_mentions(refusal, f"does not run {name}; it runs {', '.join(instruction_sets())}")
refusal = tool("dtf-run", "--serve", "--instruction-set=neon", status=2).stderr
assert_mentions(refusal, "unknown instruction set 'neon'", "native", *all_instruction_sets())

# Only a fused multiply-add, which the portable set lacks, keeps the last bit of x * x here. The
# product runs on the generated tiles, and the depthwise convolution on the runtime's vector loops.
PROGRAM = """func.func @main(%a: tensor<8x2xf32>, %b: tensor<2x32xf32>, %image: tensor<1x1x2x32xf32>)
    -> (tensor<8x32xf32>, tensor<1x1x1x32xf32>) {
  %product = dtf.matmul %a, %b on "DEVICE" : (tensor<8x2xf32>, tensor<2x32xf32>) -> tensor<8x32xf32>
  %filter = dtf.reshape %b : (tensor<2x32xf32>) -> tensor<1x2x1x32xf32>
  %depthwise = dtf.conv %image, %filter on "DEVICE"
      : (tensor<1x1x2x32xf32>, tensor<1x2x1x32xf32>) -> tensor<1x1x1x32xf32>
  return %product, %depthwise : tensor<8x32xf32>, tensor<1x1x1x32xf32>
}"""
x = 1 + 2.0**-12
left, right = np.float32([-1, x]), np.float32([1 + 2.0**-11, x])
feeds = {
    "a": np.tile(left, (8, 1)),
    "b": np.tile(right[:, None], 32),
    "image": np.tile(left[:, None], 32).reshape(1, 1, 2, 32),
}


def check(name, device, *flags):
    for fetch, value in run(
        scratch(".mlir", PROGRAM.replace("DEVICE", device)), *flags, feeds=feeds
    ).items():
        assert (value == (0 if name == "portable" else 2.0**-24)).all(), (name, fetch, value)


for name in instruction_sets():
    check(name, "/cpu:0", f"--instruction-set={name}")

# The tasks that dtf-run starts are held to the same set.
check(
    "portable", "/job:ps", "--instruction-set=portable", f"--cluster={Cluster(ps=1, worker=1).file}"
)

# Generated code for a later set is not run.
DOUBLE = """func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = dtf.add %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}"""
tool("dtf-compile", scratch(".mlir", DOUBLE), "--cpu=avx2", "-o", bundle := scratch(".dtfb"))
refusal = tool("dtf-run", bundle, "--feed=x=[1]", "--instruction-set=portable", status=1).stderr
assert_mentions(refusal, "the code is for avx2", "--cpu=portable")
