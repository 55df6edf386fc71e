# Models that ONNX Runtime's own tools have quantized or optimized give what they give there.
# RUN: %onnx %s

import itertools
import json
import logging
import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from harness import Cluster, run, scratch, tool
from onnx_models import agree, normal, rng, write
from onnxruntime import quantization

logging.disable(logging.WARNING)
PATH = write(
    """g (float[n, 3, 8, 8] x) => (float[n, 128] y) {
      a = Conv<pads = [1, 1, 1, 1]>(x, first, bias)
      b = Relu(a)
      c = Conv<pads = [1, 1, 1, 1]>(b, second, bias)
      d = Add(b, c)
      e = Sigmoid(d)
      f = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(e)
      g = Flatten(f)
      h = Gemm<transB = 1>(g, wide, shift)
      i = LeakyRelu<alpha = 0.1>(h)
      y = MatMul(i, last)
    }""",
    first=normal(16, 3, 3, 3, scale=0.2),
    second=normal(16, 16, 3, 3, scale=0.1),
    bias=normal(16),
    wide=normal(512, 256, scale=0.1),
    shift=normal(512),
    last=normal(512, 128, scale=0.1),
)
feeds = {"x": normal(5, 3, 8, 8)}


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = iter([feeds])

    def get_next(self):
        return next(self.left, None)


def check(path, *ops):
    assert set(ops) <= {node.op_type for node in onnx.load(path).graph.node}, ops
    # One rounding that falls the other way is a 255th of a tensor's range.
    agree(path, feeds, tolerance=0.02)


def check_integer_weights(path):
    tool("dtf-translate", "--import-onnx", path, "-o", text := scratch(".mlir"))
    lowered = tool("dtf-opt", text, "--dtf-partition-pipeline", "--dtf-lowering-pipeline").stdout
    assert "dtf.widening_conv" in lowered and not re.search(r"= dtf\.(fused_)?conv ", lowered)
    for shape in ("512x128", "128x512", "512x256", "256x512"):
        assert f"{shape}xf32" not in lowered, lowered


for form, op in [("QDQ", "DequantizeLinear"), ("QOperator", "QLinearConv")]:
    for per_channel in (False, True):
        quantization.quantize_static(
            PATH,
            path := scratch(".onnx"),
            Samples(),
            quant_format=quantization.QuantFormat[form],
            per_channel=per_channel,
            # Without VNNI, ONNX Runtime's sums saturate on the full range.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        check(path, op)
        check_integer_weights(path)

quantization.quantize_dynamic(
    PATH, path := scratch(".onnx"), weight_type=quantization.QuantType.QUInt8
)
check(path, "ConvInteger", "MatMulInteger")
check_integer_weights(path)

options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
for source, op in [(PATH, "FusedConv"), (path, "DynamicQuantizeMatMul")]:
    options.optimized_model_filepath = scratch(".onnx")
    onnxruntime.InferenceSession(source, options)
    check(options.optimized_model_filepath, op)

# Dynamic quantization gives the same bits on a split layer, whose hidden tensor is never joined.
LAYER = write(
    """g (float[b, n, 64] x) => (float[b, n, 64] y) {
      a = MatMul(x, up)
      c = Add(a, shift)
      d = Relu(c)
      y = MatMul(d, down)
    }""",
    up=normal(64, 384),
    shift=normal(384),
    down=normal(384, 64),
)
with Cluster(worker=3) as cluster:
    cluster.start_all()
    rows = {"x": normal(2, 9, 64)}
    for kind in (quantization.QuantType.QInt8, quantization.QuantType.QUInt8):
        quantization.quantize_dynamic(LAYER, path := scratch(".onnx"), weight_type=kind)
        flags = [cluster.connect(), "--split-layers=3", f"--trace={(trace := scratch('.json'))}"]
        np.testing.assert_equal(run(path, *flags, feeds=rows), run(path, feeds=rows))
        events = json.loads(Path(trace).read_text())["traceEvents"]
        names = [event.get("name", "") for event in events]
        assert sum(name.startswith("widening_matmul") for name in names) == 6, names
        assert not any(name.startswith("concat") for name in names), names

# The ops that its optimizer for transformers writes.
ENCODER = write(
    """g (int32[b, n] ids, int32[b, n] mask) => (float[b, n, 16] y, float[b, n, 16] sum) {
      x, ends = com.microsoft.EmbedLayerNormalization(ids, mask, words, places, words, gain, bias, mask)
      a = com.microsoft.Attention<num_heads = 2>(x, packed, biases, ends)
      c, "", "", sum = com.microsoft.SkipLayerNormalization(a, x, gain, bias, bias)
      d = com.microsoft.BiasGelu(c, bias)
      first = Constant<value_ints = [2]>()
      e = com.microsoft.RotaryEmbedding<num_heads = 2, interleaved = 1>(d, first, cos, sin)
      f = com.microsoft.MultiHeadAttention<num_heads = 4>(e, d, x, biases, mask)
      g = com.microsoft.FastGelu(f, bias)
      h = com.microsoft.SkipSimplifiedLayerNormalization(g, x, gain)
      i = com.microsoft.QuickGelu(h)
      j = com.microsoft.FusedMatMul<alpha = 0.5, transB = 1>(i, square)
      y = SimplifiedLayerNormalization(j, gain)
    }""",
    words=normal(9, 16),
    places=normal(20, 16),
    gain=normal(16),
    bias=normal(16),
    packed=normal(16, 48, scale=0.3),
    biases=normal(48),
    cos=normal(20, 4),
    sin=normal(20, 4),
    square=normal(16, 16),
)
ids = np.int32([[1, 2, 3, 4, 5], [8, 7, 6, 0, 0]])
agree(ENCODER, {"ids": ids, "mask": np.int32(ids > 0)}, tolerance=1e-3)

# Weights of 4 bits with zeros, whose rows may be rounded at the last level of accuracy.
for level, tolerance in [(0, 1e-4), (4, 0.02)]:
    path = write(
        f"""g (float[n, 96] x) => (float[n, 40] y) {{
          y = com.microsoft.MatMulNBits
              <K = 96, N = 40, bits = 4, block_size = 32, accuracy_level = {level}>(x, w, scales, zeros)
        }}""",
        w=rng.integers(0, 256, (40, 3, 16), np.uint8),
        scales=normal(120),
        zeros=rng.integers(0, 256, 80, np.uint8),
    )
    agree(path, {"x": normal(1, 96)}, {"x": normal(9, 96)}, tolerance=tolerance)

# Either operand may have a sign or none.
for left, right in itertools.product(("uint8", "int8"), repeat=2):
    path = write(
        f"g ({left}[n, 9] x) => (int32[n, 5] y) {{ y = MatMulInteger(x, w, zero, zeros) }}",
        w=(w := rng.integers(0, 256, (9, 5)).astype(right)),
        zero=np.array(100, left),
        zeros=w[0],
    )
    x = rng.integers(0, 256, (4, 9)).astype(left)
    np.testing.assert_array_equal(
        run(path, feeds={"x": x})["y"], (np.int32(x) - 100) @ (np.int32(w) - w[0])
    )

# The same for a convolution, whose padding stands for the image's zero.
for left, right in itertools.product(("uint8", "int8"), repeat=2):
    path = write(
        f"""g ({left}[n, 3, 6] x) => (int32[n, 5, 6] y) {{
          y = ConvInteger<pads = [1, 1]>(x, w, zero, zeros)
        }}""",
        w=(w := rng.integers(0, 256, (5, 3, 3)).astype(right)),
        zero=np.array(100, left),
        zeros=w[:, 0, 0].copy(),
    )
    assert "dtf.widening_conv" in tool("dtf-translate", "--import-onnx", path).stdout
    x = rng.integers(0, 256, (2, 3, 6)).astype(left)
    padded = np.pad(np.int32(x) - 100, [(0, 0), (0, 0), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, 3, 2)
    np.testing.assert_array_equal(
        run(path, feeds={"x": x})["y"],
        np.einsum("ncxt,oct->nox", windows, np.int32(w) - w[:, :1, :1]),
    )
