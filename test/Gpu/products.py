# Products and convolutions in each float type: their epilogues, their sums and what does them.
# REQUIRES: cudnn
# RUN: %python %s

import itertools

import numpy as np
from harness import assert_mentions, run, scratch, tool
from standin import ON_CPU, assert_same, driver, kinds_of, report_of

ROUNDING = {"f16": 2**-10, "bf16": 2**-7, "f32": 2**-20, "f64": 2**-20}
rng = np.random.default_rng(0)


class Program:
    """Its feeds and results are f32, and all between them has the one element type."""

    def __init__(self, element):
        self.element, self.lines, self.feeds, self.types, self.results = element, [], {}, {}, []

    def type_of(self, shape, element=None):
        return f"tensor<{'x'.join([*map(str, shape), element or self.element])}>"

    def op(self, text, operands, shape, element=None):
        name = f"%v{len(self.lines)}"
        self.types[name] = self.type_of(shape, element)
        given = ", ".join(self.types[each] for each in operands)
        self.lines.append(
            f"{name} = dtf.{text.format(*operands)} : ({given}) -> {self.types[name]}"
        )
        return name

    def feed(self, value):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = np.asarray(value, "f4")
        self.types[f"%{name}"] = self.type_of(np.shape(value), "f32")
        return self.op("cast {}", [f"%{name}"], np.shape(value))

    def bound(self, op, x, shape, number):
        name = f"%v{len(self.lines)}"
        self.types[name] = self.type_of([])
        self.lines.append(f"{name} = dtf.constant dense<{number}> : {self.types[name]}")
        return self.op(op + " {}, {}", [x, name], shape)

    def fetch(self, x, shape):
        # An elementwise user, such as the cast, would take over the epilogue.
        stacked = self.op("pack {}, {} axis 0", [x, x], [2, *shape])
        self.results.append(self.op("cast {}", [stacked], [2, *shape], "f32"))

    def run(self, *flags, runner=run):
        feeds = ", ".join(f"%{name}: {self.types['%' + name]}" for name in self.feeds)
        types = ", ".join(self.types[name] for name in self.results)
        body = "\n".join(self.lines)
        text = f"""func.func @main({feeds}) -> ({types}) {{
          {body}
          return {", ".join(self.results)} : {types}
        }}"""
        return runner(scratch(".mlir", text), *flags, feeds=self.feeds)


def whole(*shape):
    """Sums of their products are exact in f32, so all that differs is where they are rounded."""
    return rng.integers(-3, 4, shape).astype(float)


def add_epilogues(p, text, a, b, shape):
    """Each kind, on a product with a NaN in it."""
    a.flat[0] = np.nan
    for kind in ("b", "bl", "blh", "sb", "sblh", "h"):
        y = p.op(text, [p.feed(a), p.feed(b)], shape)
        if "s" in kind:
            y = p.op("mul {}, {}", [y, p.feed(whole(shape[-1]))], shape)
        if "b" in kind:
            y = p.op("add {}, {}", [y, p.feed(whole(shape[-1]))], shape)
        y = p.bound("maximum", y, shape, 0.0) if "l" in kind else y
        p.fetch(p.bound("minimum", y, shape, 6.0) if "h" in kind else y, shape)


for element in ROUNDING:
    p = Program(element)
    for columns in (7, 16):
        add_epilogues(p, "matmul {}, {}", whole(5, 9), whole(9, columns), [5, columns])
    add_epilogues(p, "conv {}, {} padding same", whole(1, 5, 4, 3), whole(3, 3, 3, 8), [1, 5, 4, 8])
    want = p.run(ON_CPU)
    assert all(np.isnan(value).any() and not np.isnan(value).all() for value in want.values())
    suffix = f" {element}" * ("16" in element)
    # In f32, generated kernels do these small products, and cuBLAS does the convolution.
    for settings, native in (({}, 2 - (element == "f32")), ({"epilogues": 0, "cudnn": 0}, 0)):
        with driver(**settings) as calls:
            assert_same(p.run(), want, rtol=2 * ROUNDING[element], atol=0)
        # cuBLAS adds a lone bias, and is never trusted with a ReLU.
        products = [call for call in calls() if call.startswith("matmul")]
        assert products.count(f"matmul 1 epilogue 4{suffix}") == native, products
        assert products.count(f"matmul 1 epilogue 1{suffix}") == len(products) - native, products


def add_convolution(p, image, weights, window, output):
    x, w, dy = (p.feed(value) for value in (image, weights, output))
    p.fetch(p.op("conv {}, {} " + window, [x, w], output.shape), output.shape)
    p.fetch(p.op("conv_transpose {}, {} " + window, [dy, w], image.shape), image.shape)
    p.fetch(p.op("conv_filter {}, {} " + window, [x, dy], weights.shape), weights.shape)


# These sums pass 2048, where 16 bits would stop counting, and are rounded once.
for element in ROUNDING:
    p = Program(element)
    for channels, group, outputs, window, size in (
        (8, 8, 40, "padding same", 9),
        (3, 3, 5, "strides [2, 2] dilations [1, 1]", 4),
        (4, 4, 6, "dilations [2, 2] padding [1, 1, 1, 1]", 7),
        (64, 32, 4, "padding same", 9),
        (4, 1, 4, "strides [2, 2] padding same", 5),
        (4, 4, 4, "padding [0, 1, 0, 1]", 8),
    ):
        image, weights = whole(2, 9, 9, channels) + 4, whole(3, 3, group, outputs) + 4
        add_convolution(p, image, weights, window, whole(2, size, size, outputs) + 4)
    p.fetch(
        p.op("matmul {}, {}", [p.feed(whole(3, 999) + 4), p.feed(whole(999, 5))], [3, 5]), [3, 5]
    )
    want = p.run(ON_CPU)
    for settings, flags, by_cudnn in (
        # cuDNN never gets the depthwise one, and in f32 only the other with several groups.
        ({}, [], 3 if element == "f32" else 12),
        ({"cudnn": 2}, [], 0),
        ({}, ["--cudnn=false"], 0),
    ):
        with driver(**settings) as calls:
            assert_same(p.run(*flags), want, rtol=0, atol=0)
        # Only the one with unequal paddings has no engine, and so writes out its patches.
        engines = [call.split()[2:] for call in calls() if call.startswith("convolution")]
        assert engines == [[element, "sound"]] * by_cudnn, calls()
        assert (kinds_of(calls())["matmul"] == 4) == (by_cudnn == 12), calls()

# With little memory, the patches are made for a few images at a time.
p = Program("f16")
add_convolution(
    p, whole(12, 9, 9, 8) + 1, whole(3, 3, 8, 2) + 4, "padding same", whole(12, 9, 9, 2) + 4
)
want = p.run(ON_CPU)
with driver() as calls:
    assert_same(p.run("--cudnn=false", "--gpu-memory-limit=400K"), want, rtol=0, atol=0)
assert kinds_of(calls())["matmul"] >= 9, calls()

# f32 is not rounded to TF32 unless that is asked for, and the report says who convolves.
p = Program("f32")
a, image, weights = (rng.normal(size=shape) for shape in ((4, 5000), (1, 6, 6, 8), (3, 3, 8, 8)))
p.fetch(p.op("matmul {}, {}", [p.feed(a / 40), p.feed(a.T / 40)], [4, 4]), [4, 4])
p.fetch(p.op("conv {}, {}", [p.feed(image), p.feed(weights)], [1, 4, 4, 8]), [1, 4, 4, 8])
want = p.run(ON_CPU)
for (flags, least, most), cudnn in itertools.product(
    (([], 0, 3e-5), (["--tf32"], 1e-3, 1e-1)), "10"
):
    with driver(cudnn=cudnn):
        for name, value in p.run(*flags).items():
            assert least <= np.abs(value - want[name]).max() < most, (name, flags)
assert p.run(runner=report_of)["convolutions"] == {"cudnn": 0, "own": 0}
report = p.run("--tf32", runner=report_of)
assert report["convolutions"] == {"cudnn": 1, "own": 0} and "libcudnn" in report["cudnn"], report
with driver(cudnn=0):
    assert_mentions(p.run(runner=report_of)["why_no_cudnn"], "cudnnCreate")

# The first release's programs ask cuBLAS for the ReLU, and keep a NaN all the same.
RELU = """func.func @main(%x: tensor<2x2xf32>, %bias: tensor<2xf32>) -> tensor<2x2xf32> {
  %y = dtf.fused_matmul %x, %x plus %bias within 0.0, 0x7FF0000000000000
      : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}"""
stages = ["--dtf-partition-pipeline=gpus=1", "--dtf-lowering-pipeline"]
before, after = tool("dtf-opt", scratch(".mlir", RELU), *stages).stdout.split(
    "finish_lanes = 1 : i64"
)
feeds = {"x": np.array([[np.nan, 0], [0, 1]], "f4"), "bias": np.array([1, -2], "f4")}
got = run(scratch(".mlir", before + "bias_and_relu" + after), feeds=feeds)["y"]
np.testing.assert_array_equal(got, [[np.nan, np.nan], [np.nan, 0]])
