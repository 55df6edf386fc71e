# Random chains of broadcasts, transposes, arithmetic and reductions agree with NumPy, with any
# dimensions left open, on each instruction set that this CPU runs.
# RUN: %python %s

import random
import sys

import numpy as np
from definitions import instruction_sets
from harness import run, scratch, tool
from programs import function, tensor_type

SIZES = [0, 1, 1, 2, 3, 5, 16, 17, 33, 130]
CPUS = instruction_sets()


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.dtype = self.random.choice([np.float32, np.float64, np.int32, np.int64, np.uint8])
        self.arguments, self.feeds, self.lines, self.values, self.types = {}, {}, [], {}, {}

    def add(self, value, dims):
        name = f"v{len(self.values)}"
        self.values[name], self.types[name] = np.asarray(value), dims
        return name

    def type_of(self, name):
        return tensor_type(self.types[name], self.values[name].dtype)

    def feed(self, shape):
        # Small integers keep float arithmetic exact in any order.
        value = self.numbers.integers(-3, 4, shape).astype(self.dtype)
        name = self.add(value, [None if self.random.random() < 0.4 else n for n in shape])
        self.arguments[name], self.feeds[name] = self.type_of(name), value
        return name

    def op(self, text, operands, value, dims):
        name = self.add(value, dims)
        inputs = ", ".join(map(self.type_of, operands))
        self.lines.append(f"%{name} = dtf.{text} : ({inputs}) -> {self.type_of(name)}")
        return name

    def partner(self, x):
        shape = self.values[x].shape
        same = [
            name
            for name, value in self.values.items()
            if value.shape == shape and value.dtype == self.dtype
        ]
        if self.random.random() < 0.4:
            return self.random.choice(same)
        kept = shape[self.random.randrange(len(shape) + 1) :]
        return self.feed([1 if self.random.random() < 0.3 else n for n in kept])

    def joined_dims(self, *names):
        dims = []
        for axis in range(-max(len(self.types[name]) for name in names), 0):
            sizes = {self.types[name][axis] for name in names if len(self.types[name]) >= -axis}
            dims.append(min(sizes - {1, None}, default=None if None in sizes else 1))
        return dims

    def binary(self, x):
        a, b = self.random.sample([x, self.partner(x)], 2)
        op, apply = self.random.choice(
            [("add", np.add), ("sub", np.subtract), ("maximum", np.maximum)]
        )
        return self.op(
            f"{op} %{a}, %{b}",
            [a, b],
            apply(self.values[a], self.values[b]),
            self.joined_dims(a, b),
        )

    def select(self, x):
        y = self.partner(x)
        dims, a, b = self.joined_dims(x, y), self.values[x], self.values[y]
        test = self.op(f"compare lt %{x}, %{y}", [x, y], a < b, dims)
        return self.op(f"select %{test}, %{y}, %{x}", [test, y, x], np.where(a < b, b, a), dims)

    def transpose(self, x):
        axes = self.random.sample(range(self.values[x].ndim), self.values[x].ndim)
        return self.op(
            f"transpose %{x} axes {axes}",
            [x],
            self.values[x].transpose(axes),
            [self.types[x][i] for i in axes],
        )

    def expand(self, x):
        axis, dims = self.random.randrange(self.values[x].ndim + 1), self.types[x]
        return self.op(
            f"expand_dims %{x} axes [{axis}]",
            [x],
            np.expand_dims(self.values[x], axis),
            [*dims[:axis], 1, *dims[axis:]],
        )

    def reduce(self, x):
        value = self.values[x]
        axes = [axis for axis in range(value.ndim) if self.random.random() < 0.4]
        dims = [size for axis, size in enumerate(self.types[x]) if axis not in axes]
        if value.size and self.random.random() < 0.5:
            return self.op(f"reduce min %{x} axes {axes}", [x], value.min(tuple(axes)), dims)
        return self.op(
            f"reduce sum %{x} axes {axes}", [x], value.sum(tuple(axes), self.dtype), dims
        )

    def chain(self):
        x = self.feed([self.random.choice(SIZES) for _ in range(self.random.randrange(4))])
        kinds = [self.binary] * 3 + [
            self.select,
            self.transpose,
            self.expand,
            self.reduce,
            self.reduce,
        ]
        for _ in range(self.random.randrange(1, 7)):
            x = self.random.choice(kinds)(x)
            if self.random.random() < 0.2:
                yield x
        yield x


for seed in range(int(sys.argv[1]) if sys.argv[1:] else 15):
    generator = Generator(seed)
    with np.errstate(over="ignore"):
        results = {name: generator.type_of(name) for _ in range(6) for name in generator.chain()}
    text = function(generator.arguments, generator.lines, results)
    cpu = CPUS[seed % len(CPUS)]
    flags = [f"--cpu={cpu}", *sys.argv[2:]]
    tool("dtf-compile", scratch(".mlir", text), *flags, "-o", bundle := scratch(".dtfb"))
    for name, actual in run(bundle, "--intra-op-threads=3", feeds=generator.feeds).items():
        np.testing.assert_array_equal(
            actual, generator.values[name], f"seed {seed} on {cpu}: {name} in\n{text}", strict=True
        )
