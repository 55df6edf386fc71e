# Random networks in odd layouts agree with NumPy, after their transposes and reshapes are removed,
# their norms folded and the work on their weights hoisted.
# RUN: %python %s

import random
import sys
from collections import Counter

import numpy as np
from harness import run, scratch, tool
from programs import function, tensor_type

# No other axis has this size, and it is the one that may be open.
BATCH = 7


class Generator:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.dtype = self.random.choice([np.float32, np.float64])
        self.is_open = seed % 2 == 1
        self.arguments, self.feeds, self.lines, self.values = {}, {}, [], {}

    def add(self, value):
        name = f"v{len(self.values)}"
        self.values[name] = np.asarray(value, self.dtype)
        return name

    def type_of(self, name):
        shape = self.values[name].shape
        return tensor_type([None if self.is_open and n == BATCH else n for n in shape], self.dtype)

    def op(self, text, operands, value):
        name = self.add(value)
        inputs = ", ".join(map(self.type_of, operands))
        self.lines.append(f"%{name} = dtf.{text} : ({inputs}) -> {self.type_of(name)}")
        return name

    # Small integers and powers of two keep the arithmetic exact in any order.
    def feed(self, shape):
        name = self.add(self.numbers.integers(-2, 3, shape))
        self.arguments[name], self.feeds[name] = self.type_of(name), self.values[name]
        return name

    def constant(self, shape, choices=(-1, 0, 1, 2)):
        name = self.add(self.numbers.choice(choices, shape))
        elements = self.values[name].tolist()
        self.lines.append(f"%{name} = dtf.constant dense<{elements}> : {self.type_of(name)}")
        return name

    def transpose(self, x, axes):
        axes = [int(axis) for axis in axes]
        return self.op(f"transpose %{x} axes {axes}", [x], self.values[x].transpose(axes))

    def reshape(self, x, shape):
        sizes = ""
        if self.is_open and BATCH in shape:
            size = f"%size{len(self.values)}"
            axis = self.values[x].shape.index(BATCH)
            self.lines.append(f"{size} = dtf.dim %{x} axis {axis} : {self.type_of(x)}")
            sizes = f" sizes({size})"
        return self.op(f"reshape %{x}{sizes}", [x], self.values[x].reshape(shape))

    def binary(self, op, a, b):
        apply = {"sub": np.subtract, "mul": np.multiply, "div": np.divide}.get(op)
        value = (apply or getattr(np, op))(self.values[a], self.values[b])
        return self.op(f"{op} %{a}, %{b}", [a, b], value)

    def elementwise(self, x):
        shape = self.values[x].shape
        earlier = [name for name, value in self.values.items() if value.shape == shape]
        some = [n if n != BATCH and self.random.random() < 0.5 else 1 for n in shape]
        other = self.random.choice(
            [
                lambda: self.random.choice(earlier),
                lambda: self.feed(shape),
                lambda: self.constant(some[self.random.randrange(len(shape) + 1) :]),
                lambda: self.constant(()),
            ]
        )()
        op = self.random.choice(["add", "sub", "maximum"])
        return self.binary(op, *self.random.sample([x, other], 2))

    def join(self, x):
        axis = self.random.choice([i for i, n in enumerate(self.values[x].shape) if n != BATCH])
        y = self.elementwise(x)
        value = np.concatenate([self.values[x], self.values[y]], axis)
        return self.op(f"concat %{x}, %{y} axis {axis}", [x, y], value)

    def several(self, x, kinds):
        for _ in range(self.random.randrange(4)):
            x = self.random.choice(kinds)(x)
        return x

    def in_other_order(self, x):
        axes = self.numbers.permutation(self.values[x].ndim)
        y = self.several(self.transpose(x, axes), [self.elementwise] * 4 + [self.join])
        if self.random.random() < 0.3:
            summed = [axis for axis in range(len(axes)) if self.random.random() < 0.5]
            total = self.values[y].sum(tuple(summed))
            self.fetches.append(self.op(f"reduce sum %{y} axes {summed}", [y], total))
        if self.random.random() < 0.2:
            self.fetches.append(y)
        return self.transpose(y, np.argsort(axes))

    def in_other_shape(self, x):
        batch, height, width, channels = shape = self.values[x].shape
        other = self.random.choice([(height * width, channels), (height, width * channels)])
        return self.reshape(
            self.several(self.reshape(x, (batch, *other)), [self.elementwise]), shape
        )

    def layer(self, x):
        depth, channels = self.values[x].shape[-1], self.random.choice([1, 2, 5])
        source = self.random.choice([self.constant] * 3 + [self.feed])
        if self.random.random() < 0.5:
            w = self.transpose(source((channels, depth, 1, 1)), [2, 3, 1, 0])
            text, matrix = f"conv %{x}, %{w}", self.values[w][0, 0]
        else:
            flips = self.random.random() < 0.5
            w = (
                self.transpose(source((channels, depth)), [1, 0])
                if flips
                else source((depth, channels))
            )
            text, matrix = f"matmul %{x}, %{w}", self.values[w]
        y = self.op(text, [x, w], self.values[x] @ matrix)
        if channels_first := self.random.random() < 0.5:
            y = self.transpose(y, [0, 3, 1, 2])
        for op in self.random.choices(["add", "sub", "mul", "div"], k=self.random.randrange(4)):
            shape = self.random.choice(
                [(), *[(channels, 1, 1) if channels_first else (channels,)] * 2]
            )
            row = self.constant(shape, (0.25, 1, 4))
            row = self.op(f"sqrt %{row}", [row], np.sqrt(self.values[row]))
            y = self.binary(op, y, row)
        return self.transpose(y, [0, 2, 3, 1]) if channels_first else y

    def network(self):
        self.fetches = []
        x = self.feed([BATCH, *self.random.choices([1, 2, 3, 4], k=3)])
        for kind in self.random.sample(
            [self.layer, self.in_other_order, self.in_other_shape] * 2, 4
        ):
            x = kind(x)
        return [*self.fetches, x]


before, after = Counter(), Counter()
for seed in range(int(sys.argv[1]) if sys.argv[1:] else 8):
    generator = Generator(seed)
    results = {name: generator.type_of(name) for _ in range(3) for name in generator.network()}
    text = function(generator.arguments, generator.lines, results)
    program = scratch(".mlir", text)
    fetched = run(program, "--steps=2", *sys.argv[2:], feeds=generator.feeds)
    assert fetched.keys() == results.keys(), fetched.keys()
    for name, actual in fetched.items():
        np.testing.assert_array_equal(
            actual, generator.values[name], f"seed {seed}: {name} in\n{text}", strict=True
        )
    before.update(text.split())
    passes = ["--dtf-partition-pipeline", "--dtf-hoist-constant-work"]
    after.update(tool("dtf-opt", program, *passes).stdout.split())

# The programs did give the passes something to do.
assert after["dtf.once"] > 0, after
for op in ["dtf.transpose", "dtf.reshape", "dtf.div"]:
    assert after[op] < before[op], (op, before[op], after[op])
