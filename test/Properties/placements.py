# Random programs, with branches, loops, variables and shared values, give one result however they
# are placed. A count as the argument makes a longer run.
# RUN: %python %s

import random
import sys

import numpy as np
from harness import Cluster, run, scratch
from programs import function

VECTOR = "tensor<?xi64>"
SCALAR = "tensor<i64>"
VARIABLES = 3
DEVICES = [
    f"/job:{job}/task:{i}/cpu:{cpu}"
    for job, i in [("ps", 0), ("worker", 0), ("worker", 1)]
    for cpu in (0, 1)
]


class Generator:
    """Writes each op as text and as a Python function, which is the unpartitioned result."""

    def __init__(self, seed, pinned):
        self.pinned = pinned
        self.random = random.Random(seed)
        self.count = 0
        self.lines = []

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def on(self):
        return f'on "{self.random.choice(DEVICES)}"' if self.random.random() < self.pinned else ""

    def define(self, steps, text, compute):
        name = self.name()
        self.lines.append(f"%{name} = {text}")
        steps.append(lambda env: env.__setitem__(name, compute(env)))
        return name

    def constant(self, steps, value):
        return self.define(
            steps, f"dtf.constant dense<{value}> : {SCALAR}", lambda _: np.int64(value)
        )

    def total(self, steps, x):
        text = f"dtf.reduce sum %{x} axes [0] {self.on()} : ({VECTOR}) -> {SCALAR}"
        return self.define(steps, text, lambda env: env[x].sum())

    def less(self, steps, a, b):
        text = f"dtf.compare lt %{a}, %{b} {self.on()} : ({SCALAR}, {SCALAR}) -> tensor<i1>"
        return self.define(steps, text, lambda env: env[a] < env[b])

    def arithmetic(self, steps, values, depth):
        x, y = self.random.choice(values), self.random.choice(values)
        y = (
            self.total(steps, y)
            if self.random.random() < 0.8
            else self.constant(steps, self.random.randrange(9))
        )
        op, apply = self.random.choice(
            [("add", np.add), ("sub", np.subtract), ("mul", np.multiply), ("xor", np.bitwise_xor)]
        )
        text = f"dtf.{op} %{x}, %{y} {self.on()} : ({VECTOR}, {SCALAR}) -> {VECTOR}"
        values.append(self.define(steps, text, lambda env: apply(env[x], env[y])))

    def grow(self, steps, values, depth):
        x = self.random.choice(values)
        text = f"dtf.concat %{x}, %x axis 0 {self.on()} : ({VECTOR}, {VECTOR}) -> {VECTOR}"
        values.append(self.define(steps, text, lambda env: np.concatenate([env[x], env["x"]])))

    def fill(self, steps, values, depth):
        x = self.random.choice(values)
        size = self.define(
            steps, f"dtf.dim %{x} axis 0 {self.on()} : {VECTOR}", lambda env: len(env[x])
        )
        text = f"dtf.iota sizes(%{size}) {self.on()} : {VECTOR}"
        values.append(self.define(steps, text, lambda env: np.arange(env[size])))

    def write(self, steps, values, depth):
        variable = f"w{self.random.randrange(VARIABLES)}"
        change = self.total(steps, self.random.choice(values))
        op, keeps = self.random.choice([("assign", 0), ("assign_add", 1)])
        self.lines.append(f"dtf.{op} %{variable}, %{change} {self.on()} : {SCALAR}")
        steps.append(lambda env: env.__setitem__(variable, env[variable] * keeps + env[change]))

    def read(self, steps, values, depth, variable=None):
        variable = variable or f"w{self.random.randrange(VARIABLES)}"
        seen, x = self.name(), self.random.choice(values)
        self.lines.append(f"%{seen}, %{self.name()} = dtf.read %{variable} : {SCALAR}")
        text = f"dtf.add %{x}, %{seen} {self.on()} : ({VECTOR}, {SCALAR}) -> {VECTOR}"
        values.append(self.define(steps, text, lambda env: env[x] + env[variable]))

    def block(self, values, depth, length):
        """Returns the block's steps, and the values in scope at its end."""
        steps, values = [], list(values)
        kinds = [self.arithmetic] * 3 + [self.grow, self.fill, self.write, self.read]
        for _ in range(length):
            self.random.choice(kinds + [self.branch, self.loop] * (depth < 3))(
                steps, values, depth + 1
            )
        return steps, values

    def pick(self, values, count):
        return [
            self.random.choice(values[-3:] if self.random.random() < 0.7 else values)
            for _ in range(count)
        ]

    def branch(self, steps, values, depth):
        test = self.less(steps, *(self.total(steps, x) for x in self.pick(values, 2)))
        results = [self.name(), self.name()]
        self.lines.append(
            f"%{results[0]}, %{results[1]} = dtf.if %{test} : ({VECTOR}, {VECTOR}) {{"
        )
        sides = []
        for end in ("} else {", "}"):
            inner, scope = self.block(values, depth, self.random.randrange(4))
            sides.append((inner, yielded := self.pick(scope, 2)))
            self.lines += [f"dtf.yield %{yielded[0]}, %{yielded[1]} : {VECTOR}, {VECTOR}", end]

        def execute(env):
            inner, yielded = sides[0 if env[test] else 1]
            env.update(zip(results, evaluate(inner, env, yielded), strict=True))

        steps.append(execute)
        values += results

    def loop(self, steps, values, depth):
        types = f"{SCALAR}, {VECTOR}, {VECTOR}"
        initial = [self.constant(steps, 0), *self.pick(values, 2)]
        results, tested, carried = ([self.name() for _ in range(3)] for _ in range(3))

        def listed(names):
            return ", ".join(f"%{name}" for name in names)

        def header(names):
            return f"^bb0(%{names[0]}: {SCALAR}, %{names[1]}: {VECTOR}, %{names[2]}: {VECTOR}):"

        self.lines += [
            f"{listed(results)} = dtf.while({listed(initial)}) : ({types}) -> ({types}) {{",
            header(tested),
        ]
        before, scope = self.block(values + tested[1:], depth, self.random.randrange(2))
        test = self.less(before, tested[0], self.constant(before, self.random.randrange(4)))
        handed = [tested[0], *self.pick(scope, 2)]
        self.lines += [
            f"dtf.condition(%{test}) {listed(handed)} : {types}",
            "} do {",
            header(carried),
        ]
        body, scope = self.block(values + carried[1:], depth, self.random.randrange(5))
        one = self.constant(body, 1)
        turn = self.define(
            body,
            f"dtf.add %{carried[0]}, %{one} {self.on()} : {SCALAR}",
            lambda env: env[carried[0]] + 1,
        )
        yielded = [turn, *self.pick(scope, 2)]
        self.lines += [f"dtf.yield {listed(yielded)} : {types}", "}"]

        def execute(env):
            state = [env[name] for name in initial]
            while True:
                env.update(zip(tested, state, strict=True))
                goes_on, *state = evaluate(before, env, [test, *handed])
                env.update(zip(carried if goes_on else results, state, strict=True))
                if not goes_on:
                    return
                state = evaluate(body, env, yielded)

        steps.append(execute)
        values += results[1:]


def evaluate(steps, env, names):
    for step in steps:
        step(env)
    return [env[name] for name in names]


def generate(seed, pinned=0.85):
    """Returns a program with that share of its ops pinned, its feed and its results."""
    generator = Generator(seed, pinned)
    generator.lines.append(f"%zero = dtf.constant dense<0> : {SCALAR}")
    env = {"x": np.array([3, -1, 4])}
    for variable in (f"w{i}" for i in range(VARIABLES)):
        generator.lines.append(
            f'%{variable} = dtf.variable "{variable}" {generator.on()} : {SCALAR}'
        )
        generator.lines.append(f"dtf.assign %{variable}, %zero : {SCALAR}")
        env[variable] = np.int64(0)
    steps, values = generator.block(["x"], 0, 8)
    for i in range(VARIABLES):
        generator.read(steps, values, 0, f"w{i}")
    text = function({"x": VECTOR}, generator.lines, dict.fromkeys(values[1:], VECTOR))
    with np.errstate(over="ignore"):
        return text, env["x"], evaluate(steps, env, values[1:])


def check(seed, cluster):
    text, x, expected = generate(seed)
    for flags in ([cluster.connect(index=seed % 2), "--steps=2"], ["--clear-devices"]):
        results = run(scratch(".mlir", text), "--timeout=60", *flags, feeds={"x": x})
        for (name, actual), wanted in zip(results.items(), expected, strict=True):
            assert np.array_equal(actual, wanted), (
                f"seed {seed}, {flags}: {name} differs in\n{text}"
            )


if __name__ == "__main__":
    with Cluster(cpus=2, ps=1, worker=2) as cluster:
        cluster.start_all()
        for seed in range(int(sys.argv[1]) if sys.argv[1:] else 25):
            check(seed, cluster)
