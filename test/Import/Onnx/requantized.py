# Between quantized ops, scales are joined and bytes are pooled, with the results of the plain ops.
# RUN: %onnx %s

import itertools
import re

import numpy as np
from harness import run, scratch, tool
from onnx_models import expected, rng, write

BLOCK = """g (TYPE[n, 8, 9, 9] x) => (TYPE[n, 8, 5, 5] y) {
  a = DequantizeLinear(x, sx, zx)
  w = DequantizeLinear<axis = 0>(taps, sw)
  b = Conv<pads = [1, 1, 1, 1]>(a, w, bias)
  c = QuantizeLinear(b, sc, zc)
  d = DequantizeLinear(c, sc, zc)
  e = Add(d, a)
  f = Relu(e)
  g = QuantizeLinear(f, sy, zy)
  h = DequantizeLinear(g, sy, zy)
  i = MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>(h)
  y = QuantizeLinear(i, sy, zy)
}"""


def imported(path):
    tool("dtf-translate", "--import-onnx", path, "-o", text := scratch(".mlir"))
    return tool("dtf-opt", text, "--dtf-partition-pipeline", "--dtf-decompose").stdout


for element, has_zeros, is_exact in itertools.product((np.uint8, np.int8), *[(False, True)] * 2):
    limits = np.iinfo(element)
    # With powers of two nothing is rounded but the steps, and many of those are ties.
    scales = {"sx": 0.125, "sw": [2**-7] * 8, "sc": 0.25, "sy": 0.5}
    if not is_exact:
        scales = {key: x * rng.uniform(0.7, 1.3, np.shape(x)) for key, x in scales.items()}
    zeros = {key: element(has_zeros * rng.integers(1, 99)) for key in ("zx", "zc", "zy")}
    path = write(
        BLOCK.replace("TYPE", limits.dtype.name),
        taps=rng.integers(-30, 30, (8, 8, 3, 3), np.int8),
        bias=np.float32(rng.integers(-9, 9, 8)),
        **{key: np.float32(x) for key, x in scales.items()},
        **zeros,
    )
    feeds = {"x": rng.integers(limits.min, limits.max, (5, 8, 9, 9), element, endpoint=True)}
    wanted = np.int32(expected(path, feeds)["y"])
    errors = abs(run(path, feeds=feeds)["y"] - wanted)
    assert len(np.unique(wanted)) > 30
    assert errors.max() <= (0 if is_exact else 1) and errors.mean() < 0.01, (element, errors.mean())

    text = imported(path)
    assert len(re.findall(r"dtf\.div .*-> tensor<\?", text)) == 1, text
    assert len(re.findall(r"dtf\.cast .*xf32>\) -> tensor<\?[?x\d]*u?i8>", text)) == 2, text
    assert re.search(r"dtf\.pool max .*i8>\n", text), text

# A negative scale turns the order round, and what is only dequantized is divided as it is written.
for scale in (-0.1, 0.1):
    path = write(
        """g (uint8[1, 1, 16, 16] x) => (float[1, 1, 8, 8] y, int8[1, 1, 16, 16] z) {
          a = DequantizeLinear(x, scale)
          y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a)
          z = QuantizeLinear(a, coarse, zero)
        }""",
        scale=np.float32(scale),
        coarse=np.float32(0.6),
        zero=np.int8(3),
    )
    feeds = {"x": np.arange(256, dtype=np.uint8).reshape(1, 1, 16, 16)}
    np.testing.assert_equal(run(path, feeds=feeds), expected(path, feeds))
