"""The workloads that are timed. check.py has their twins for PyTorch and JAX."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

from .writing import Model, Value

Sizes = dict[str, int]


def size(x: Value, axis: int) -> int:
    return cast(int, x.shape[axis])


def keep(m: Model, value: Value) -> Value:
    """Stores a step's result, so that none of its work is dead."""
    m.step.assign(m.step.variable("kept", value.shape), value)
    return value


def dense(m: Model, x: Value, width: int) -> Value:
    product = m.step.matmul(x, m.weights(size(x, -1), width))
    return m.step.apply("add", product, m.weights(width, scale=0.0))


def layer_norm(m: Model, x: Value) -> Value:
    f = m.step

    def mean(y: Value) -> Value:
        rows = f.reduce("mean", y, 1)
        return f.op(f"expand_dims {rows} axes [1]", [rows], [*rows.shape, 1])

    centred = f.apply("sub", x, mean(x))
    spread = f.apply("sqrt", f.apply("add", mean(f.apply("mul", centred, centred)), 1e-5))
    normal = f.apply("mul", centred, f.apply("div", 1.0, spread))
    return f.apply("mul", normal, m.weights(size(x, -1), scale=1.0))


def train(m: Model, logits: Value, optimizer: str, rate: float) -> Value:
    f, (batch, classes) = m.step, (size(logits, 0), size(logits, 1))
    labels = f.reshape(m.labels(batch, classes), batch, 1)
    truth = f.cast(f.apply("compare eq", labels, f.define("iota :", [classes], "i64")), "f32")
    loss = f.reduce("mean", f.op(f"cross_entropy {logits}, {truth}", [logits, truth], [batch]), 0)
    f.minimize(loss, optimizer, rate)
    return loss


def matmul(m: Model, s: Sizes) -> Value:
    return keep(m, m.step.matmul(m.data(s["n"], s["n"]), m.data(s["n"], s["n"])))


def matmul_sum(m: Model, s: Sizes) -> Value:
    a, b = m.data(s["n"], s["n"]), m.data(s["n"], s["n"])
    return keep(m, m.step.apply("add", m.step.matmul(a, a), m.step.matmul(b, b)))


def stream(m: Model, s: Sizes) -> Value:
    f, x, y = m.step, m.data(s["n"], s["n"]), m.data(s["n"], s["n"])
    return keep(m, f.apply("add", f.apply("mul", f.apply("tanh", x), y), f.apply("sigmoid", x)))


def elementwise(m: Model, s: Sizes) -> Value:
    f, x, y = m.step, m.data(s["n"], s["n"]), m.data(s["n"], s["n"])
    mixed = f.apply("add", f.apply("mul", f.apply("tanh", x), y), f.apply("sigmoid", x))
    return keep(m, f.apply("softmax", layer_norm(m, mixed)))


def softmax_train(m: Model, s: Sizes) -> Value:
    return train(m, dense(m, m.data(s["batch"], 784), 10), "sgd", 0.01)


def mlp_train(m: Model, s: Sizes) -> Value:
    x = m.data(s["batch"], 784)
    for _ in range(2):
        x = m.step.apply("maximum", dense(m, x, s["width"]), 0.0)
    return train(m, dense(m, x, 10), "adam", 1e-6)


def cnn_train(m: Model, s: Sizes) -> Value:
    f, batch, side = m.step, s["batch"], s["side"]
    x = m.data(batch, side, side, 3)
    for channels in (s["width"], 2 * s["width"], 4 * s["width"]):
        w = m.weights(3, 3, size(x, 3), channels)
        x = f.op(f"conv {x}, {w} padding same", [x, w], [batch, side, side, channels])
        x = f.apply("maximum", f.apply("add", x, m.weights(channels, scale=0.0)), 0.0)
        side //= 2
        x = f.op(f"pool max {x} window [2, 2] strides [2, 2]", [x], [batch, side, side, channels])
    return train(m, dense(m, f.reshape(x, batch, side * side * size(x, 3)), 10), "momentum", 1e-5)


def transformer(m: Model, s: Sizes) -> Value:
    f, batch, length, width = m.step, s["batch"], s["length"], s["width"]
    x = m.data(batch * length, width)
    for _ in range(s["layers"]):
        h = layer_norm(m, x)
        q, k, v = (
            f.transpose(f.reshape(dense(m, h, width), batch, length, 4, width // 4), 0, 2, 1, 3)
            for _ in range(3)
        )
        mixed = f.matmul(f.apply("softmax", f.apply("div", f.matmul(q, k, flip_b=True), 8.0)), v)
        joined = f.reshape(f.transpose(mixed, 0, 2, 1, 3), batch * length, width)
        x = f.apply("add", x, dense(m, joined, width))
        h = dense(m, layer_norm(m, x), 4 * width)
        gate = f.apply("add", f.apply("erf", f.apply("mul", h, 0.70710678)), 1.0)
        x = f.apply("add", x, dense(m, f.apply("mul", f.apply("mul", h, 0.5), gate), width))
    return keep(m, x)


@dataclass(frozen=True)
class Workload:
    build: Callable[[Model, Sizes], Value]
    full: Sizes
    small: Sizes
    # A first guess at how many take a second.
    steps: int


WORKLOADS = {
    "matmul": Workload(matmul, {"n": 8192}, {"n": 64}, 40),
    "stream": Workload(stream, {"n": 8192}, {"n": 64}, 3000),
    "matmul_sum_10000": Workload(matmul_sum, {"n": 10000}, {"n": 50}, 12),
    "matmul_sum": Workload(matmul_sum, {"n": 2048}, {"n": 32}, 1200),
    "elementwise": Workload(elementwise, {"n": 2048}, {"n": 32}, 15000),
    "softmax_train": Workload(softmax_train, {"batch": 100}, {"batch": 10}, 30000),
    "mlp_train": Workload(
        mlp_train, {"batch": 128, "width": 1024}, {"batch": 8, "width": 16}, 6000
    ),
    "cnn_train": Workload(
        cnn_train, {"batch": 32, "side": 32, "width": 32}, {"batch": 2, "side": 8, "width": 4}, 3000
    ),
    "transformer": Workload(
        transformer,
        {"batch": 4, "length": 128, "width": 256, "layers": 4},
        {"batch": 2, "length": 8, "width": 16, "layers": 1},
        2000,
    ),
}
