# Each kind of product applies its epilogue, and convolutions of bytes are exact, on every instruction set.
# RUN: %python %s

import itertools

import numpy as np
from harness import assert_mentions, scratch, tool
from op_lists import Program

rng = np.random.default_rng(0)


def normal(*shape):
    return np.float32(rng.standard_normal(shape))


def convolve(image, taps, stride=1, dilation=1, padding=(0, 0, 0, 0), fill=0):
    widths = [(0, 0), padding[:2], padding[2:], (0, 0)]
    image = np.pad(np.float64(image), widths, constant_values=fill)
    spans = [(size - 1) * dilation + 1 for size in taps.shape[:2]]
    windows = np.lib.stride_tricks.sliding_window_view(image, spans, (1, 2))
    windows = windows[:, ::stride, ::stride, :, ::dilation, ::dilation]
    if taps.shape[2] < image.shape[3]:
        return np.einsum("nyxchw,hwc->nyxc", windows, taps[:, :, 0])
    return np.einsum("nyxchw,hwco->nyxo", windows, taps, optimize=True)


program = Program()
# In tiles, over several slabs of the depth, as dot products, transposed, and skipping zeros.
for rows, depth, columns, flips, zeros in [
    (50, 20, 70, 0, 0),
    (130, 1500, 133, 0, 0),
    (3, 300, 9, 1, 0),
    (200, 120, 5, 0, 0),
    (80, 100, 300, 0, 0.7),
    (4, 0, 8, 0, 0),
]:
    a, b = np.float32(normal(rows, depth) * (rng.random(depth) >= zeros)), normal(depth, columns)
    scale, bias, residual = normal(columns), normal(columns), normal(rows, columns)
    program.add(
        f"dtf.fused_matmul {{0}}, {{1}}{' transposed' * flips} times {{3}} plus {{2}} onto {{4}} "
        "within 0.0, 30.0",
        [a, np.ascontiguousarray(b.T) if flips else b, bias, scale, residual],
        np.clip(np.float64(a) @ b * scale + bias + residual, 0, 30),
    )
# The last two would otherwise be Winograd's, and depthwise.
for size, channels in [(1, 32), (3, 32), (3, 1)]:
    image, taps = normal(2, 12, 12, 32), normal(size, size, channels, 32)
    bias, residual = normal(32), normal(2, 12, 12, 32)
    program.add(
        "dtf.fused_conv {}, {} padding same plus {} onto {} within 0.0, 1.0e9",
        [image, taps, bias, residual],
        np.maximum(convolve(image, taps, padding=[size // 2] * 4) + bias + residual, 0),
    )
# Depthwise filters that slide along lines, which may be shorter than the filter or its padding.
for width, stride, channels in itertools.product((3, 5, 7), (1, 2), (5, 16, 37)):
    padding = [int(n) for n in rng.integers(0, width + 2, 4)]
    columns = max(rng.integers(1, 40), width - sum(padding[2:]))
    image, taps = normal(2, 6, columns, channels), normal(rng.integers(1, 6), width, 1, channels)
    scale, bias = normal(channels), normal(channels)
    program.add(
        f"dtf.fused_conv {{0}}, {{1}} strides [{stride}, {stride}] padding {padding} "
        "times {3} plus {2} within -1.0, 6.0",
        [image, taps, bias, scale],
        np.clip(convolve(image, taps, stride, 1, padding) * scale + bias, -1, 6),
    )
program.check()

program = Program()
for channels, size in itertools.product((1, 3, 8, 70, 640), (1, 2, 3)):
    stride, dilation, outputs = *rng.integers(1, 3, 2), rng.choice([1, 20, 130])
    padding = [int(n) for n in rng.integers(0, 3, 4) * rng.integers(2)]
    image = np.uint8(rng.choice([255, 255, 0, 77], (rng.integers(1, 3), 7, 9, channels)))
    taps = np.int8(rng.choice([127, -128, -128, 3], (size, size, channels, outputs)))
    fill = np.array(rng.integers(256), np.uint8)
    program.add(
        f"dtf.widening_conv {{}}, {{}} fill {{}} strides [{stride}, {stride}] "
        f"dilations [{dilation}, {dilation}] padding {padding}",
        [image, taps, fill],
        convolve(image, np.float64(taps), stride, dilation, padding, fill),
        np.int32,
    )
program.check()

# Open sizes that do not fit fail the step.
OPEN = """!m = tensor<?x2xf32>
func.func @main(%a: !m, %residual: !m) -> !m {
  %b = dtf.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %bias = dtf.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %y = dtf.fused_matmul %a, %b plus %bias onto %residual within 0.0, 1.0
      : (!m, tensor<2x2xf32>, tensor<2xf32>, !m) -> !m
  return %y : !m
}"""
feeds = ["--feed=a=[[1, 2]]", "--feed=residual=[[1, 2], [3, 4]]"]
assert_mentions(tool("dtf-run", scratch(".mlir", OPEN), *feeds, status=1).stderr, "'y'", "[2, 2]")
