"""The workloads that are timed. checking/peers/models.py has their twins for PyTorch and JAX."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

from .writing import Model, Value

Sizes = dict[str, int]


def size(x: Value, axis: int) -> int:
    return cast(int, x.shape[axis])


def fetch_sample(m: Model, x: Value, tolerance: float | None = None) -> None:
    """A grid of at most 16 by 16 elements, from all over a matrix."""
    counts = [min(size(x, axis), 16) for axis in range(2)]
    # Odd steps reach all the lanes of a vector.
    steps = [(size(x, axis) // counts[axis] - 1) | 1 for axis in range(2)]
    m.step.results.append(sample := m.step.slice(x, [0, 0], steps, counts))
    if tolerance:
        m.step.tolerances[sample.name] = tolerance


def add_timed_entry(m: Model) -> None:
    """The step as it is so far. It fetches nothing, which lets the host run ahead of the GPU."""
    m.others.append(replace(m.step, name="timed", lines=[*m.step.lines], results=[]))


def keep(m: Model, value: Value, tolerance: float | None = None) -> None:
    """Stores a step's result, so that none of its work is dead."""
    m.step.assign(m.step.variable("kept", value.shape, value.element), value)
    add_timed_entry(m)
    fetch_sample(m, value, tolerance)


def dense(m: Model, x: Value, width: int) -> Value:
    """The weights are f32, whatever type the product has."""
    f = m.step
    product = f.matmul(x, f.cast(m.weights(size(x, -1), width), x.element))
    return f.apply("add", product, f.cast(m.weights(width, scale=0.0), x.element))


def layer_norm(m: Model, x: Value) -> Value:
    f = m.step

    def mean(y: Value) -> Value:
        rows = f.reduce("mean", y, 1)
        return f.op(f"expand_dims {rows} axes [1]", [rows], [*rows.shape, 1])

    centred = f.apply("sub", x, mean(x))
    spread = f.apply("sqrt", f.apply("add", mean(f.apply("mul", centred, centred)), 1e-5))
    normal = f.apply("mul", centred, f.apply("div", 1.0, spread))
    return f.apply("mul", normal, m.weights(size(x, -1), scale=1.0))


def train(m: Model, logits: Value, optimizer: str, rate: float, layer: int = 0) -> None:
    """`layer` says whose gradient is checked."""
    f, (batch, classes) = m.step, (size(logits, 0), size(logits, 1))
    is_narrow, logits = logits.element != "f32", f.cast(logits, "f32")
    labels = f.reshape(m.labels(batch, classes), batch, 1)
    truth = f.cast(f.apply("compare eq", labels, f.define("iota :", [classes], "i64")), "f32")
    loss = f.reduce("mean", f.op(f"cross_entropy {logits}, {truth}", [logits, truth], [batch]), 0)
    f.minimize(loss, optimizer, rate)
    add_timed_entry(m)

    # The loss says little of the backward pass, but the first layer's gradient has been through
    # all of it. Its tolerance allows for a ReLU or a pool that rounding tips the other way.
    first = [w for w in m.reads[1:] if len(w.shape) > 1][layer]
    (gradient,) = f.gradients(loss, first)
    if len(first.shape) == 4:
        gradient = f.reshape(
            gradient, size(first, 0) * size(first, 1) * size(first, 2), size(first, 3)
        )
    fetch_sample(m, gradient, 0.25 if is_narrow else 0.03)
    fetch_sample(m, logits, 0.1 if is_narrow else 2e-3)
    f.results.append(loss)
    f.tolerances[loss.name] = 5e-3 if is_narrow else 2e-4


def matmul(m: Model, s: Sizes, element: str = "f32") -> None:
    a, b = (m.data(s["n"], s["n"], element=element) for _ in range(2))
    keep(m, m.step.matmul(a, b))


def matmul_bf16(m: Model, s: Sizes) -> None:
    matmul(m, s, "bf16")


def matmul_sum(m: Model, s: Sizes) -> None:
    a, b = m.data(s["n"], s["n"]), m.data(s["n"], s["n"])
    keep(m, m.step.apply("add", m.step.matmul(a, a), m.step.matmul(b, b)))


def mix(m: Model, n: int) -> Value:
    f, x, y = m.step, m.data(n, n), m.data(n, n)
    return f.apply("add", f.apply("mul", f.apply("tanh", x), y), f.apply("sigmoid", x))


def stream(m: Model, s: Sizes) -> None:
    keep(m, mix(m, s["n"]))


def elementwise(m: Model, s: Sizes) -> None:
    keep(m, m.step.apply("softmax", layer_norm(m, mix(m, s["n"]))))


def softmax_train(m: Model, s: Sizes) -> None:
    train(m, dense(m, m.data(s["batch"], s["inputs"]), 10), "sgd", 0.01)


def mlp_train(m: Model, s: Sizes) -> None:
    x = m.data(s["batch"], s["inputs"])
    for _ in range(2):
        x = m.step.apply("maximum", dense(m, x, s["width"]), 0.0)
    train(m, dense(m, x, 10), "adam", 1e-6)


def cnn_train(m: Model, s: Sizes) -> None:
    f, batch, side = m.step, s["batch"], s["side"]
    x = m.data(batch, side, side, 3)
    for channels in (s["width"], 2 * s["width"], 4 * s["width"]):
        x = f.conv(x, m.weights(3, 3, size(x, 3), channels), "padding same", side, side)
        x = f.apply("maximum", f.apply("add", x, m.weights(channels, scale=0.0)), 0.0)
        side //= 2
        x = f.op(f"pool max {x} window [2, 2] strides [2, 2]", [x], [batch, side, side, channels])
    train(m, dense(m, f.reshape(x, batch, side * side * size(x, 3)), 10), "momentum", 1e-5)


def normalized(m: Model, x: Value, bound: float | None = None) -> Value:
    """A batch norm in f32, and a ReLU up to the bound if there is one."""
    f, channels = m.step, size(x, 3)
    wide = f.cast(x, "f32")
    centred = f.apply("sub", wide, f.reduce("mean", wide, 0, 1, 2))
    variance = f.reduce("mean", f.apply("mul", centred, centred), 0, 1, 2)
    gain = f.apply(
        "div", m.weights(channels, scale=1.0), f.apply("sqrt", f.apply("add", variance, 1e-5))
    )
    y = f.cast(
        f.apply("add", f.apply("mul", centred, gain), m.weights(channels, scale=0.0)), x.element
    )
    if bound is None:
        return y
    y = f.apply("maximum", y, 0.0)
    return y if bound == math.inf else f.apply("minimum", y, bound)


def convolved(
    m: Model, x: Value, taps: int, channels: int, stride: int = 1, groups: int = 1
) -> Value:
    filters = m.step.cast(m.weights(taps, taps, size(x, 3) // groups, channels), x.element)
    window, side = f"strides {[stride] * 2} padding {[taps // 2] * 4}", -(-size(x, 1) // stride)
    return m.step.conv(x, filters, window, side, side)


def train_on_images(
    m: Model, s: Sizes, block: Callable[[Value, int, int], Value], element: str
) -> None:
    """Each stage has a block that keeps the size of the images, and one that halves it."""
    f, x = m.step, m.data(s["batch"], s["side"], s["side"], s["width"], element=element)
    for _ in range(s["stages"]):
        x = block(f.apply("add", x, block(x, size(x, 3), 1)), 2 * size(x, 3), 2)
    logits = dense(m, f.cast(f.reduce("mean", f.cast(x, "f32"), 1, 2), element), 10)
    # In bf16, rounding changes the first layer's gradient by as much as its size, on any device. So
    # that is checked by a case in f32, and this checks the last convolution's.
    train(m, logits, "momentum", 1e-5, layer=0 if element == "f32" else -2)
    if element != "f32":
        # On a CPU, it differs from that in f32 by up to a third.
        f.tolerances[f.results[0].name] = 0.5


def resnet_train(m: Model, s: Sizes, element: str = "bf16") -> None:
    def bottleneck(x: Value, channels: int, stride: int) -> Value:
        h = normalized(m, convolved(m, x, 1, channels // 4), math.inf)
        h = normalized(m, convolved(m, h, 3, channels // 4, stride), math.inf)
        return normalized(m, convolved(m, h, 1, channels))

    train_on_images(m, s, bottleneck, element)


def mobilenet_train(m: Model, s: Sizes, element: str = "bf16") -> None:
    def inverted(x: Value, channels: int, stride: int) -> Value:
        wide = 6 * size(x, 3)
        h = normalized(m, convolved(m, x, 1, wide), 6.0)
        h = normalized(m, convolved(m, h, 3, wide, stride, groups=wide), 6.0)
        return normalized(m, convolved(m, h, 1, channels))

    train_on_images(m, s, inverted, element)


def attend(m: Model, s: Sizes, h: Value, is_causal: bool) -> Value:
    f, batch, length, heads, width = m.step, s["batch"], s["length"], s["heads"], s["width"]
    q, k, v = (
        f.transpose(f.reshape(dense(m, h, width), batch, length, heads, width // heads), 0, 2, 1, 3)
        for _ in range(3)
    )
    scores = f.apply("mul", f.cast(f.matmul(q, k, flip_b=True), "f32"), (width // heads) ** -0.5)
    if is_causal:
        places = f.define("iota :", [length], "i32")
        is_past = f.apply("compare le", places, f.reshape(places, length, 1))
        scores = f.apply("select", is_past, scores, -1e30)
    mixed = f.matmul(f.cast(f.apply("softmax", scores), h.element), v)
    return f.reshape(f.transpose(mixed, 0, 2, 1, 3), batch * length, width)


def encode(m: Model, s: Sizes, element: str, is_causal: bool) -> Value:
    """Products are in `element`. The residual stream, the norms and the softmax are in f32."""
    f, width = m.step, s["width"]
    x = m.data(s["batch"] * s["length"], width)
    for _ in range(s["layers"]):
        h = attend(m, s, f.cast(layer_norm(m, x), element), is_causal)
        x = f.apply("add", x, f.cast(dense(m, h, width), "f32"))
        h = f.cast(dense(m, f.cast(layer_norm(m, x), element), 4 * width), "f32")
        gate = f.apply("add", f.apply("erf", f.apply("mul", h, 0.70710678)), 1.0)
        h = f.cast(f.apply("mul", f.apply("mul", h, 0.5), gate), element)
        x = f.apply("add", x, f.cast(dense(m, h, width), "f32"))
    return x


def transformer(m: Model, s: Sizes) -> None:
    keep(m, encode(m, s, "f32", is_causal=False))


def transformer_train(m: Model, s: Sizes) -> None:
    x = layer_norm(m, encode(m, s, "bf16", is_causal=True))
    train(m, dense(m, m.step.cast(x, "bf16"), s["classes"]), "adam", 1e-6)


def token(m: Model, s: Sizes) -> None:
    """A decoder's layers for one token in bf16, over a cache of a fixed length."""
    f, width, heads = m.step, s["width"], s["heads"]

    def times(x: Value, columns: int) -> Value:
        numbers = m.init.apply(
            "mul", m.init.random("normal", [size(x, 1), columns]), size(x, 1) ** -0.5
        )
        return f.matmul(x, m.state(m.init.cast(numbers, "bf16")))

    x = m.data(1, width)
    for _ in range(s["layers"]):
        q = f.reshape(times(f.cast(layer_norm(m, x), "bf16"), width), 1, 1, heads, width // heads)
        k, v = (m.data(1, s["length"], heads, width // heads, element="bf16") for _ in range(2))
        x = f.apply(
            "add", x, f.cast(times(f.reshape(f.attention(q, k, v), 1, width), width), "f32")
        )
        h = times(f.cast(layer_norm(m, x), "bf16"), 4 * width)
        x = f.apply("add", x, f.cast(times(f.apply("maximum", h, 0.0), width), "f32"))
    keep(m, x, 0.1)


@dataclass(frozen=True)
class Workload:
    build: Callable[[Model, Sizes], None]
    full: Sizes
    small: Sizes
    also_as_ptx: bool = False


# Those with targets come first, since the last ones go untimed if time runs out.
WORKLOADS = {
    "softmax_train": Workload(
        softmax_train, {"batch": 100, "inputs": 784}, {"batch": 10, "inputs": 20}
    ),
    "mlp_train": Workload(
        mlp_train,
        {"batch": 128, "inputs": 784, "width": 1024},
        {"batch": 8, "inputs": 20, "width": 16},
    ),
    "transformer_train": Workload(
        transformer_train,
        {"batch": 8, "length": 512, "width": 768, "heads": 12, "layers": 4, "classes": 8192},
        {"batch": 2, "length": 8, "width": 16, "heads": 2, "layers": 1, "classes": 24},
        also_as_ptx=True,
    ),
    "cnn_train": Workload(
        cnn_train, {"batch": 32, "side": 32, "width": 32}, {"batch": 2, "side": 8, "width": 4}
    ),
    "resnet_train": Workload(
        resnet_train,
        {"batch": 32, "side": 56, "width": 256, "stages": 2},
        {"batch": 4, "side": 4, "width": 32, "stages": 1},
    ),
    "mobilenet_train": Workload(
        mobilenet_train,
        {"batch": 32, "side": 56, "width": 24, "stages": 2},
        {"batch": 4, "side": 4, "width": 8, "stages": 1},
    ),
    "token": Workload(
        token,
        {"length": 1024, "width": 1024, "heads": 16, "layers": 6},
        {"length": 20, "width": 32, "heads": 2, "layers": 1},
    ),
    "matmul_bf16": Workload(matmul_bf16, {"n": 8192}, {"n": 64}),
    "matmul": Workload(matmul, {"n": 8192}, {"n": 64}),
    "stream": Workload(stream, {"n": 8192}, {"n": 64}),
    "elementwise": Workload(elementwise, {"n": 2048}, {"n": 32}),
    "transformer": Workload(
        transformer,
        {"batch": 4, "length": 128, "width": 256, "heads": 4, "layers": 4},
        {"batch": 2, "length": 8, "width": 16, "heads": 2, "layers": 1},
    ),
    "matmul_sum": Workload(matmul_sum, {"n": 2048}, {"n": 32}),
    "matmul_sum_10000": Workload(matmul_sum, {"n": 10000}, {"n": 50}),
}
