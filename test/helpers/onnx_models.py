"""Writes small ONNX models, and compares dtf with ONNX Runtime on them."""

import numpy as np
import onnx
import onnxruntime
from harness import run, scratch

onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(4)
rng = np.random.default_rng(0)
CARRY = "present.*=past.*"


def normal(*shape, scale=1):
    return np.float32(scale * rng.standard_normal(shape))


def parse(text, opset=18, **weights):
    """`text` is a graph in ONNX's own syntax, and any functions."""
    domains = f'"": {opset}, "com.microsoft": 1, "local": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{domains}]>\n{text}")
    for name, value in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def save(model):
    return scratch(".onnx", model.SerializeToString())


def write(text, opset=18, **weights):
    return save(parse(text, opset, **weights))


def expected(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def assert_close(got, wanted, tolerance=1e-4):
    assert list(got) == list(wanted), (list(got), list(wanted))
    for name, value in wanted.items():
        assert (got[name].shape, got[name].dtype) == (value.shape, value.dtype), (name, got[name])
        margin = tolerance * np.abs(np.float64(value)).max(initial=1)
        np.testing.assert_allclose(np.float64(got[name]), value, rtol=0, atol=margin, err_msg=name)


def agree(path, *all_feeds, flags=(), tolerance=1e-4):
    for feeds in all_feeds:
        assert_close(run(path, *flags, feeds=feeds), expected(path, feeds), tolerance)


def name_by_layers(model):
    """As PyTorch does: the node that gives `l0_attention_q` is `/layers.0/attention/q`."""
    for node in model.graph.node:
        name = node.output[0]
        node.name = "/layers." + name[1:].replace("_", "/") if name[1:2].isdigit() else f"/{name}"


class Decoder:
    """A language model with a cache, in standard ops or with ONNX Runtime's own."""

    LAYERS, HEADS, GROUPS, DEPTH, WORDS = 2, 6, 3, 32, 96
    WIDTH = HEADS * DEPTH

    def __init__(self, is_fused=False):
        self.is_fused, self.weights = is_fused, {"words": normal(self.WORDS, self.WIDTH)}
        self.lines = f"""
            l0_x = Gather(words, ids)
            zero = Constant<value = int64 {{0}}>()
            one = Constant<value = int64 {{1}}>()
            shape = Shape(mask)
            total = Gather(shape, one)
            own = Shape(ids)
            count = Gather(own, one)
            first = Sub(total, count)
            keys = Range(zero, total, one)
            places = Range(first, total, one)
            last = Constant<value_ints = [1]>()
            column = Unsqueeze(places, last)
            seen = LessOrEqual(keys, column)
            least = Constant<value = float {{-3e38}}>()
            root = Constant<value = float {{{self.DEPTH**0.5}}}>()
            apart = Constant<value_ints = [0, 0, -1, {self.DEPTH}]>()
            joined = Constant<value_ints = [0, 0, -1]>()
            lengths = ReduceSum<keepdims = 0>(mask, last)
            ends = Sub(lengths, one)
            ends32 = Cast<to = 6>(ends)
            total32 = Cast<to = 6>(total)
        """
        for layer in range(self.LAYERS):
            self.add_layer(layer)
        self.project("logits", f"l{self.LAYERS}_x", self.WIDTH, self.WORDS)
        self.caches = [f"{layer}.{kind}" for layer in range(self.LAYERS) for kind in "kv"]
        groups = self.GROUPS if is_fused else self.HEADS
        self.empty = (groups, 0, self.DEPTH)
        pasts, presents = (
            "".join(
                f', float[batch, {groups}, {size}, {self.DEPTH}] "{side}.{x}"' for x in self.caches
            )
            for side, size in [("past", "past"), ("present", "total")]
        )
        model = parse(
            f"""decoder (int64[batch, count] ids, int64[batch, total] mask {pasts})
                => (float[batch, count, {self.WORDS}] logits {presents}) {{ {self.lines} }}""",
            **self.weights,
        )
        name_by_layers(model)
        self.path = save(model)

    def project(self, name, x, rows, columns):
        if not self.is_fused:
            self.weights[f"{name}_w"] = normal(rows, columns, scale=rows**-0.5)
            self.lines += f"{name} = MatMul({x}, {name}_w)\n"
            return
        self.weights[f"{name}_w"] = rng.integers(0, 256, (columns, rows // 32, 16), np.uint8)
        self.weights[f"{name}_s"] = normal(columns, rows // 32, scale=0.2 * rows**-0.5)
        self.lines += f"""{name} = com.microsoft.MatMulNBits
            <K = {rows}, N = {columns}, bits = 4, block_size = 32>({x}, {name}_w, {name}_s)\n"""

    def add_layer(self, layer):
        own, width = f"l{layer}", self.WIDTH
        a, f = f"{own}_attention", f"{own}_mlp"
        self.weights[f"{own}_gain"] = 1 + normal(width, scale=0.1)
        self.lines += f"{own}_norm = LayerNormalization({own}_x, {own}_gain)\n"
        for kind in "qkv":
            heads = self.GROUPS if self.is_fused and kind != "q" else self.HEADS
            self.project(f"{a}_{kind}", f"{own}_norm", width, heads * self.DEPTH)
        (self.attend_fused if self.is_fused else self.attend)(a, layer)
        self.project(f"{a}_out", f"{a}_y", width, width)
        self.lines += f"{own}_sum = Add({own}_x, {a}_out)\n"
        self.project(f"{f}_up", f"{own}_sum", width, 2 * width)
        self.lines += f"{f}_bent = Tanh({f}_up)\n"
        self.project(f"{f}_down", f"{f}_bent", 2 * width, width)
        self.lines += f"l{layer + 1}_x = Add({own}_sum, {f}_down)\n"

    def attend(self, a, layer):
        for kind in "qkv":
            self.lines += f"""{a}_{kind}4 = Reshape({a}_{kind}, apart)
                {a}_{kind}h = Transpose<perm = [0, 2, 1, 3]>({a}_{kind}4)\n"""
        self.lines += f"""
            "present.{layer}.k" = Concat<axis = -2>("past.{layer}.k", {a}_kh)
            "present.{layer}.v" = Concat<axis = -2>("past.{layer}.v", {a}_vh)
            {a}_turned = Transpose<perm = [0, 1, 3, 2]>("present.{layer}.k")
            {a}_scores = MatMul({a}_qh, {a}_turned)
            {a}_scaled = Div({a}_scores, root)
            {a}_masked = Where(seen, {a}_scaled, least)
            {a}_weights = Softmax({a}_masked)
            {a}_mixed = MatMul({a}_weights, "present.{layer}.v")
            {a}_rows = Transpose<perm = [0, 2, 1, 3]>({a}_mixed)
            {a}_y = Reshape({a}_rows, joined)\n"""

    def attend_fused(self, a, layer):
        angles = np.outer(np.arange(256), 0.7 ** np.arange(self.DEPTH // 2))
        self.weights.update(cos=np.float32(np.cos(angles)), sin=np.float32(np.sin(angles)))
        window = ", local_window_size = 4" * layer
        self.lines += f"""{a}_y, "present.{layer}.k", "present.{layer}.v" =
            com.microsoft.GroupQueryAttention
            <num_heads = {self.HEADS}, kv_num_heads = {self.GROUPS}, do_rotary = 1 {window}>
            ({a}_q, {a}_k, {a}_v, "past.{layer}.k", "past.{layer}.v", ends32, total32, cos, sin)\n"""

    def steps(self, batch, counts):
        """The feeds of each step of a sequence, and the logits that ONNX Runtime gives."""
        cache = {f"past.{x}": np.zeros((batch, *self.empty), np.float32) for x in self.caches}
        steps = []
        for count, total in zip(counts, np.cumsum(counts), strict=True):
            ids = rng.integers(0, self.WORDS, (batch, count))
            feeds = {"ids": ids, "mask": np.ones((batch, total), np.int64)}
            results = expected(self.path, feeds | cache)
            cache = {f"past.{x}": results[f"present.{x}"] for x in self.caches}
            steps.append((feeds, {"logits": results["logits"]}))
        return steps
