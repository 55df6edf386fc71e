# An update that computes its own gradient, block by block, gives what NumPy does.
# RUN: %python %s

import numpy as np
from definitions import instruction_sets
from harness import assert_mentions, run, scratch, tool

numbers = np.random.default_rng(0)


def program(rows, columns, keeps_snapshot=False):
    """Momentum, with a matrix and a scalar among its operands."""
    w, x, dy = (f"tensor<{a}x{b}xf32>" for a, b in ((rows, columns), ("?", rows), ("?", columns)))
    declared = f'%w = dtf.variable "w" : {w}\n%m = dtf.variable "m" : {w}'
    mask = f"tensor<{rows}x{columns}xi1>"
    text = f"""func.func @init() {{
      {declared}
      %ones = dtf.constant dense<1.0> : {w}
      dtf.assign %w, %ones : {w}
      dtf.assign %m, %ones : {w}
      return
    }}
    func.func @main(%x: {x}, %dy: {dy}, %mask: {mask}, %rate: tensor<f32>) -> ({w}, {w}) {{
      {declared}
      %before, %t0 = dtf.read %w : {w}
      %dw = dtf.matmul %x transposed, %dy : ({x}, {dy}) -> {w}
      %kept = dtf.select %mask, %dw, %rate : ({mask}, {w}, tensor<f32>) -> {w}
      dtf.assign_add %m, %kept : {w}
      %velocity, %t1 = dtf.read %m : {w}
      %step = dtf.mul %velocity, %rate : ({w}, tensor<f32>) -> {w}
      dtf.assign_sub %w, %step : {w}
      %after, %t2 = dtf.read %w : {w}
      %moment, %t3 = dtf.read %m : {w}
      return %after, {"%before" if keeps_snapshot else "%moment"} : {w}, {w}
    }}"""
    lowered = tool(
        "dtf-opt",
        path := scratch(".mlir", text),
        "--dtf-partition-pipeline",
        "--dtf-lowering-pipeline",
    )
    assert " product " in lowered.stdout
    return path


def check(rows, columns, batch, *flags, zeros=0.0, has_infinity=False, keeps_snapshot=False):
    # Whole numbers make every sum exact.
    x = numbers.integers(1, 4, (batch, rows)) * (numbers.random((batch, rows)) >= zeros)
    dy = numbers.integers(-3, 4, (batch, columns)).astype("f4")
    if has_infinity:
        dy[-1, -1] = np.inf
    mask = numbers.random((rows, columns)) < 0.9
    feeds = {"x": x.astype("f4"), "dy": dy, "mask": mask, "rate": np.float32(0.5)}
    with np.errstate(invalid="ignore"):
        gradient = np.where(mask, np.einsum("ki,kj->ij", x, dy), 0.5)
    first, second = 1 + gradient, 1 + 2 * gradient
    wanted = [1 - (first + second) / 2, 1 - first / 2 if keeps_snapshot else second]
    got = run(program(rows, columns, keeps_snapshot), "--steps=2", *flags, feeds=feeds)
    for actual, expected in zip(got.values(), wanted, strict=True):
        np.testing.assert_array_equal(actual, expected, f"{rows}x{columns}, {batch}, {flags}")


for name in instruction_sets():
    for zeros in (0, 0.7):
        check(499, 531, 67, f"--instruction-set={name}", zeros=zeros)
check(512, 512, 256, zeros=0.7, keeps_snapshot=True)
check(97, 2710, 200, "--intra-op-threads=1")
check(90000, 3, 5)
check(2, 131072, 3)
for batch in (0, 1, 300):
    check(499, 531, batch)
# Even a zero makes a NaN of an infinity, and no block may be applied twice to find that out.
check(499, 531, 67, zeros=0.7, has_infinity=True)

shapes = {"x": (3, 512), "dy": (4, 512), "rate": ()}
feeds = {name: np.zeros(shape, "f4") for name, shape in shapes.items()}
np.savez(file := scratch(".npz"), **feeds, mask=np.ones((512, 512), bool))
said = tool("dtf-run", program(512, 512), f"--feed={file}", status=1).stderr
assert_mentions(said, "cannot multiply", "[3, 512]", "[4, 512]")
