"""Models as .mlir, with no placement but for the pins that they are given.

Inputs live in variables and each step stores its result, so a step needs no feed.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple


def type_of(shape: Sequence[int]) -> str:
    return "tensor<" + "".join(f"{size}x" for size in shape) + "f32>"


class Value(NamedTuple):
    name: str
    shape: tuple[int, ...]


class Model:
    """Writes `main`, and the `init` that goes with it."""

    def __init__(self, weights_on: str = "") -> None:
        self.weights_on = weights_on
        self.init: list[str] = []
        self.main: list[str] = []

    def text(self) -> str:
        return "".join(
            "\n  ".join([f"func.func @{name}() {{", *lines, "return\n}\n"])
            for name, lines in (("init", self.init), ("main", self.main))
        )

    def op(self, text: str, shape: Sequence[int], *inputs: Value) -> Value:
        """`text` has a `{}` for each input."""
        name = f"%t{len(self.main)}"
        types = ", ".join(type_of(each.shape) for each in inputs)
        operands = text.format(*(each.name for each in inputs))
        self.main.append(f"{name} = dtf.{operands} : ({types}) -> {type_of(shape)}")
        return Value(name, tuple(shape))

    def apply(self, op: str, x: Value, other: Value | float | None = None) -> Value:
        if other is None:
            return self.op(op + " {}", x.shape, x)
        return self.op(op + " {}, {}", x.shape, x, self.operand(other))

    def operand(self, value: Value | float) -> Value:
        if isinstance(value, Value):
            return value
        name = f"%c{len(self.main)}"
        self.main.append(f"{name} = dtf.constant dense<{value:e}> : tensor<f32>")
        return Value(name, ())

    def variable(self, shape: Sequence[int], scale: float, device: str = "") -> str:
        number, held = len(self.init), type_of(shape)
        pin = f'on "{device}"' if device else ""
        declaration = f'%v{number} = dtf.variable "v{number}" {pin} : {held}'
        self.init += [
            declaration,
            f"%n{number}:2 = dtf.random_normal seed {number + 1} : {held}",
            f"%s{number} = dtf.constant dense<{scale:e}> : tensor<f32>",
            f"%w{number} = dtf.mul %n{number}#0, %s{number} : ({held}, tensor<f32>) -> {held}",
            f"dtf.assign %v{number}, %w{number} : {held}",
        ]
        self.main.append(declaration)
        return f"%v{number}"

    def read(self, variable: str, shape: Sequence[int]) -> Value:
        self.main.append(f"{variable}_read:2 = dtf.read {variable} : {type_of(shape)}")
        return Value(f"{variable}_read#0", tuple(shape))

    def data(self, *shape: int, trains: bool = False) -> Value:
        """With `trains`, it is data in a step that trains, and so gets no gradient."""
        value = self.read(self.variable(shape, 1), shape)
        if not trains:
            return value
        name = f"%t{len(self.main)}"
        self.main.append(f"{name} = dtf.stop_gradient {value.name} : {type_of(shape)}")
        return Value(name, shape)

    def weights(self, *shape: int) -> Value:
        return self.read(
            self.variable(shape, math.prod(shape[:-1]) ** -0.5, self.weights_on), shape
        )

    def matmul(self, a: Value, b: Value, suffix: str = "") -> Value:
        columns = b.shape[-2 if suffix == "transposed" else -1]
        return self.op("matmul {}, {} " + suffix, (*a.shape[:-1], columns), a, b)

    def dense(self, x: Value, width: int) -> Value:
        return self.apply(
            "add", self.matmul(x, self.weights(x.shape[-1], width)), self.weights(width)
        )

    def row_mean(self, x: Value) -> Value:
        means = self.op("reduce mean {} axes [1]", x.shape[:1], x)
        return self.op("expand_dims {} axes [1]", (x.shape[0], 1), means)

    def layer_norm(self, x: Value) -> Value:
        centred = self.apply("sub", x, self.row_mean(x))
        variance = self.apply("add", self.row_mean(self.apply("mul", centred, centred)), 1e-5)
        scaled = self.apply("div", centred, self.apply("sqrt", variance))
        return self.apply("mul", scaled, self.weights(x.shape[-1]))

    def keep(self, x: Value, device: str = "") -> str:
        self.main.append(
            f"dtf.assign {self.variable(x.shape, 0, device)}, {x.name} : {type_of(x.shape)}"
        )
        return self.text()

    def train(self, logits: Value, optimizer: str) -> str:
        labels = self.apply("softmax", self.data(*logits.shape, trains=True))
        losses = self.op("cross_entropy {}, {}", logits.shape[:1], logits, labels)
        loss, rate = self.op("reduce mean {} axes [0]", (), losses), self.operand(1e-6)
        self.main.append(
            f"dtf.minimize {loss.name} by {optimizer}({rate.name}) : tensor<f32>, tensor<f32>"
        )
        return self.text()


def transformer(layers: int = 4) -> str:
    """Encoder layers of width 256, on 4 sequences of 128 tokens."""
    batch, length, width, heads = 4, 128, 256, 4
    model = Model()

    def swap(t: Value) -> Value:
        return model.op(
            "transpose {} axes [0, 2, 1, 3]", [t.shape[axis] for axis in (0, 2, 1, 3)], t
        )

    def by_head(t: Value) -> Value:
        return swap(model.op("reshape {}", (batch, length, heads, width // heads), t))

    x = model.data(batch * length, width)
    for _ in range(layers):
        h = model.layer_norm(x)
        q, k, v = (by_head(model.dense(h, width)) for _ in range(3))
        scores = model.apply("div", model.matmul(q, k, "transposed"), 8.0)
        mixed = swap(model.matmul(model.apply("softmax", scores), v))
        x = model.apply("add", x, model.dense(model.op("reshape {}", x.shape, mixed), width))
        h = model.dense(model.layer_norm(x), 4 * width)
        gate = model.apply("add", model.apply("erf", model.apply("mul", h, 0.70710678)), 1.0)
        x = model.apply(
            "add", x, model.dense(model.apply("mul", model.apply("mul", h, 0.5), gate), width)
        )
    return model.keep(x)


def perceptron(batch: int, widths: Sequence[int], optimizer: str = "", weights_on: str = "") -> str:
    """With an optimizer, it trains."""
    model = Model(weights_on)
    x = model.data(batch, widths[0], trains=bool(optimizer))
    for width in widths[1:-1]:
        x = model.apply("maximum", model.dense(x, width), 0.0)
    x = model.dense(x, widths[-1])
    return model.train(x, optimizer) if optimizer else model.keep(x)


def convolutional() -> str:
    """Trains three 3x3 convolutions on 32 images."""
    model = Model()
    x = model.data(32, 32, 32, 3, trains=True)
    for channels in (32, 64, 128):
        batch, side, _, depth = x.shape
        filters = model.weights(3, 3, depth, channels)
        x = model.op("conv {}, {} padding same", (batch, side, side, channels), x, filters)
        x = model.apply("maximum", model.apply("add", x, model.weights(channels)), 0.0)
        x = model.op(
            "pool max {} window [2, 2] strides [2, 2]", (batch, side // 2, side // 2, channels), x
        )
    flat = model.op("reshape {}", (x.shape[0], math.prod(x.shape[1:])), x)
    return model.train(model.dense(flat, 10), "sgd")


def cubes(side: int) -> str:
    """A^3 + B^3."""
    model = Model()
    a, b = (model.weights(side, side) for _ in range(2))
    a_cubed, b_cubed = (model.matmul(m, model.matmul(m, m)) for m in (a, b))
    return model.keep(model.apply("add", a_cubed, b_cubed))


def elementwise(side: int) -> str:
    """tanh, sigmoid, a layer norm and a softmax."""
    model = Model()
    x, y = model.data(side, side), model.data(side, side)
    mixed = model.apply(
        "add", model.apply("mul", model.apply("tanh", x), y), model.apply("sigmoid", x)
    )
    return model.keep(model.apply("softmax", model.layer_norm(mixed)))


def transfer(mebibytes: int) -> str:
    """Copies a variable from the second worker to the first."""
    model = Model("/job:worker/task:1")
    return model.keep(model.weights(mebibytes, 1 << 18), "/job:worker/task:0")
