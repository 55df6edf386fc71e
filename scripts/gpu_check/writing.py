"""Writes .mlir."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# None is an open dimension.
Shape = Sequence[int | None]


def tensor(shape: Shape, element: str) -> str:
    return "tensor<" + "".join(f"{'?' if n is None else n}x" for n in shape) + element + ">"


def broadcast(*shapes: Shape) -> list[int | None]:
    joined = []
    for axis in range(-max(map(len, shapes)), 0):
        sizes = [shape[axis] for shape in shapes if len(shape) >= -axis]
        joined.append(next((n for n in sizes if n not in (1, None)), None if None in sizes else 1))
    return joined


@dataclass(frozen=True)
class Value:
    name: str
    shape: Shape
    element: str

    @property
    def type(self) -> str:
        return tensor(self.shape, self.element)

    def __str__(self) -> str:
        return f"%{self.name}"


@dataclass
class Function:
    name: str = "main"
    lines: list[str] = field(default_factory=list)
    arguments: list[Value] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    feeds: dict[str, Any] = field(default_factory=dict)
    # By the names of the results that need another than their type's.
    tolerances: dict[str, float] = field(default_factory=dict)
    # What the next ops and variables ask for.
    device: str = ""

    def __str__(self) -> str:
        signature = ", ".join(f"{x}: {x.type}" for x in self.arguments)
        types = ", ".join(x.type for x in self.results)
        ending = f"return {', '.join(map(str, self.results))} : {types}" if types else "return"
        body = "".join(f"  {line}\n" for line in [*self.lines, ending])
        named = ", ".join(f'{x.type} {{dtf.name = "{x.name}"}}' for x in self.results)
        return f"func.func @{self.name}({signature}) -> ({named}) {{\n{body}}}\n"

    @property
    def request(self) -> str:
        return f' on "{self.device}"' if self.device else ""

    def feed(self, array: Any, element: str = "", open_axes: Sequence[int] = ()) -> Value:
        """An `element` that NumPy lacks is fed as it is, and cast."""
        kind, bits = array.dtype.kind, array.dtype.itemsize * 8
        own = {"b": "i1", "f": f"f{bits}", "i": f"i{bits}", "u": f"ui{bits}"}[kind]
        shape = [None if axis in open_axes else n for axis, n in enumerate(array.shape)]
        value = Value(f"in{len(self.arguments)}", shape, own)
        self.arguments.append(value)
        self.feeds[value.name] = array
        return self.cast(value, element or own)

    def sample(self, *shape: int, element: str = "f32", open_axes: Sequence[int] = ()) -> Value:
        numbers = np.random.default_rng(len(self.arguments))
        if "f" in element:
            return self.feed(numbers.normal(size=shape).astype("f4"), element, open_axes)
        return self.feed(numbers.integers(-100, 100, shape).astype("i1"), element, open_axes)

    def whole(self, *shape: int, element: str = "f32") -> Value:
        """Small whole numbers, whose products and sums are exact in any order."""
        numbers = np.random.default_rng(len(self.arguments))
        return self.feed(numbers.integers(-2, 3, shape).astype("i1"), element)

    def define(self, text: str, shape: Shape, element: str, has_token: bool = False) -> Value:
        """`text` lacks only the result's type. The op's name becomes part of the value's."""
        value = Value(f"{text.split()[0]}_{len(self.lines)}", shape, element)
        self.lines.append(f"{value}{f', {value}_done' * has_token} = dtf.{text} {value.type}")
        return value

    def op(self, text: str, operands: Sequence[Value], shape: Shape, element: str = "") -> Value:
        types = ", ".join(x.type for x in operands)
        element = element or operands[0].element
        return self.define(f"{text}{self.request} : ({types}) ->", shape, element)

    def constant(self, number: float, element: str = "f32") -> Value:
        return self.define(
            f"constant dense<{number:{'e' if 'f' in element else 'd'}}> :", [], element
        )

    def apply(self, op: str, *operands: Value | float) -> Value:
        element = next(x.element for x in reversed(operands) if isinstance(x, Value))
        values = [x if isinstance(x, Value) else self.constant(x, element) for x in operands]
        shape = broadcast(*(x.shape for x in values))
        text = f"{op} {', '.join(map(str, values))}"
        return self.op(text, values, shape, "i1" if op.startswith("compare") else element)

    def cast(self, x: Value, element: str) -> Value:
        return x if x.element == element else self.op(f"cast {x}", [x], x.shape, element)

    def reshape(self, x: Value, *shape: int) -> Value:
        return self.op(f"reshape {x}", [x], shape)

    def transpose(self, x: Value, *axes: int) -> Value:
        return self.op(f"transpose {x} axes {list(axes)}", [x], [x.shape[i] for i in axes])

    def reduce(self, how: str, x: Value, *axes: int) -> Value:
        kept = [n for axis, n in enumerate(x.shape) if axis not in axes]
        return self.op(f"reduce {how} {x} axes {list(axes)}", [x], kept)

    def slice(self, x: Value, starts: list[int], steps: list[int], shape: Shape) -> Value:
        firsts = ", ".join(str(self.constant(start, "i64")) for start in starts)
        return self.op(f"slice {x} from({firsts}) steps {steps}", [x], shape)

    def gather(self, x: Value, indices: Value, axis: int = 0, batch_dims: int = 0) -> Value:
        shape = [*x.shape[:axis], *indices.shape[batch_dims:], *x.shape[axis + 1 :]]
        text = f"gather {x}[{indices}] axis {axis} batch_dims {batch_dims}"
        return self.op(text, [x, indices], shape)

    def matmul(self, a: Value, b: Value, flip_a: bool = False, flip_b: bool = False) -> Value:
        shape = [*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[flip_a - 2], b.shape[-1 - flip_b]]
        text = f"matmul {a}{' transposed' * flip_a}, {b}{' transposed' * flip_b}"
        return self.op(text, [a, b], shape)

    def conv(self, x: Value, w: Value, window: str, *sides: int | None) -> Value:
        """`sides` are the result's height and width."""
        return self.op(f"conv {x}, {w} {window}", [x, w], [x.shape[0], *sides, w.shape[3]])

    def attention(
        self, q: Value, k: Value, v: Value, bias: Value | None = None, flags: str = ""
    ) -> Value:
        """All but the bias are [batch, positions, heads, depth], and so is the result."""
        axes, depth = "axes [0, 2, 1, 3]", q.shape[3]
        assert depth is not None
        text = f"attention {q} {axes}, {k} {axes}, {v} {axes} scale {depth**-0.5:e}"
        text += f"{f' plus {bias}' if bias else ''} {flags} gives {axes}"
        return self.op(text, [q, k, v, *filter(None, [bias])], [*q.shape[:3], v.shape[3]])

    def extend(self, base: Value, rows: Value, starts: str = "") -> Value:
        text = f"extend {base}, {rows} {starts}"
        return self.op(text, [base, rows], [None, *rows.shape[1:]])

    def carried(self, key: str, row: Shape, element: str) -> Value:
        """It starts without rows."""
        text = f'carried "{key}" sizes({self.constant(0, "i64")}) :'
        return self.define(text, [None, *row], element)

    def carry(self, key: str, value: Value) -> None:
        self.lines.append(f'dtf.carry "{key}", {value} : {value.type}')

    def quantized_matmul(self, x: Value, weights: Value, bits: int, *terms: Value) -> Value:
        """`terms` are the scales, and perhaps the zeros."""
        text = (
            f"quantized_matmul {x}, {weights} bits {bits} scales {' zeros '.join(map(str, terms))}"
        )
        return self.op(text, [x, weights, *terms], [*x.shape[:-1], weights.shape[0]])

    def rotate(self, x: Value, cosines: Value, sines: Value, negates: bool = True) -> Value:
        """A rotary embedding of four axes, as exporters spell it."""
        *outer, depth = x.shape
        assert depth is not None
        low, high = (
            self.slice(x, [0, 0, 0, start], [1] * 4, [*outer, depth // 2])
            for start in (0, depth // 2)
        )
        high = self.apply("neg", high) if negates else high
        swapped = self.op(f"concat {high}, {low} axis 3", [high, low], x.shape)
        return self.apply("add", self.apply("mul", x, cosines), self.apply("mul", swapped, sines))

    def gradients(self, loss: Value, *sources: Value) -> list[Value]:
        found = [Value(f"gradient_{len(self.lines)}_{x.name}", x.shape, x.element) for x in sources]
        names, types = ", ".join(map(str, sources)), ", ".join(x.type for x in sources)
        self.lines.append(
            f"{', '.join(map(str, found))} = dtf.gradients {loss} by({names})"
            f" : ({loss.type}, {types}) -> ({types})"
        )
        return found

    def variable(self, name: str, shape: Shape, element: str = "f32") -> Value:
        return self.define(f'variable "{name}"{self.request} :', shape, element)

    def read(self, variable: Value) -> Value:
        return self.define(f"read {variable} :", variable.shape, variable.element, True)

    def assign(self, variable: Value, value: Value) -> None:
        self.lines.append(f"dtf.assign {variable}, {value} : {value.type}")

    def random(self, kind: str, shape: Shape, element: str = "f32") -> Value:
        return self.define(f"random_{kind} seed {len(self.lines) + 1} :", shape, element, True)

    def minimize(self, loss: Value, optimizer: str, rate: float) -> None:
        step = self.constant(rate)
        self.lines.append(f"dtf.minimize {loss} by {optimizer}({step}) : {loss.type}, {step.type}")


@dataclass
class Model:
    """A step, the entry `init` that fills its variables, and any other entries."""

    init: Function = field(default_factory=lambda: Function("init"))
    step: Function = field(default_factory=Function)
    others: list[Function] = field(default_factory=list)
    # Those of the step, and what it reads from each.
    variables: list[Value] = field(default_factory=list)
    reads: list[Value] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join(map(str, [self.init, self.step, *self.others]))

    def state(self, start: Value) -> Value:
        """`start` is a value of `init`."""
        self.init.device = self.step.device
        self.init.assign(self.init.variable(start.name, start.shape, start.element), start)
        self.variables.append(self.step.variable(start.name, start.shape, start.element))
        self.reads.append(self.step.read(self.variables[-1]))
        return self.reads[-1]

    def weights(self, *shape: int, scale: float | None = None) -> Value:
        scale = float(np.prod(shape[:-1])) ** -0.5 if scale is None else scale
        return self.state(self.init.apply("mul", self.init.random("normal", shape), scale))

    def data(self, *shape: int, element: str = "f32") -> Value:
        x = self.state(self.init.cast(self.init.random("normal", shape), element))
        return self.step.define(f"stop_gradient {x} :", shape, x.element)

    def labels(self, count: int, classes: int) -> Value:
        low, high = self.init.constant(0, "i64"), self.init.constant(classes, "i64")
        return self.state(self.init.random(f"int {low} to {high}", [count], "i64"))
