# Random programs give on a GPU what they give on a CPU: small products, attention in tiles, and
# work on rows and columns whose values have several users. Their graphs lack no edge.
# RUN: env PYTHONPATH=%S/../../scripts:%S/../helpers %python %s

import random
import sys

import numpy as np
from gpu_check.checking.comparing import difference
from gpu_check.writing import Function
from harness import run, scratch
from standin import ON_CPU


def maybe_open(choose, *axes):
    return [axis for axis in axes if choose.random() < 0.3]


def add_product(f, choose):
    rows, depth, columns = (choose.choice([1, 2, 7, 12, 32, 45, 130]) for _ in range(3))
    flips = [choose.random() < 0.5 for _ in range(2)]
    batches = choose.choice([((), ()), ((), ()), ((3,), ()), ((2, 3), (2, 3)), ((2, 1), (1, 3))])
    numbers = np.random.default_rng(choose.randrange(1 << 30))
    operands = []
    for batch, sides, flip in zip(batches, [(rows, depth), (depth, columns)], flips, strict=True):
        shape = (*batch, *(sides[::-1] if flip else sides))
        values = numbers.integers(-3, 4, shape).astype("f4")
        # It must reach one row or column of the result, and no other.
        values.flat[-1] = np.inf
        operands.append(f.feed(values, open_axes=maybe_open(choose, *range(len(shape)))))
    y = f.matmul(*operands, *flips)
    for op in ("mul", "add"):
        if y.shape[-1] and choose.random() < 0.5:
            y = f.apply(op, y, f.whole(columns))
    f.results.append(f.apply("maximum", y, 0.0) if choose.random() < 0.3 else y)
    return 0


def add_attention(f, choose):
    queries, keys = (choose.choice([1, 9, 16, 65, 130]) for _ in range(2))
    key_depth, value_depth = (choose.choice([8, 16, 24, 96]) for _ in range(2))
    batch, groups, sharing = (choose.choice([1, 1, 2]) for _ in range(3))
    heads, is_open = groups * sharing, maybe_open(choose, 0, 1)
    q = f.sample(batch, queries, heads, key_depth, element="f16", open_axes=is_open)
    k, v = (
        f.sample(batch, keys, groups, depth, element="f16", open_axes=is_open)
        for depth in (key_depth, value_depth)
    )
    bias_shape = [choose.choice([1, size]) for size in (batch, heads, queries, keys)]
    has_bias = not is_open and choose.random() < 0.5
    bias = f.sample(*bias_shape, element=choose.choice(["f16", "f32"])) if has_bias else None
    is_causal = choose.random() < 0.5
    is_quiet = choose.random() < 0.3 or (is_causal and queries > keys)
    y = f.attention(q, k, v, bias, "causal " * is_causal + "quiet" * is_quiet)
    slopes = f.sample(batch, queries, heads, value_depth, element="f16", open_axes=is_open)
    sources = choose.sample([q, k, v], choose.randint(1, 3))
    # With one key, the gradients of the scores are 0 but for rounding.
    f.results += [y, *f.gradients(f.apply("mul", y, slopes), *(sources if keys > 1 else [v]))]
    return 0.03


def add_layers(f, choose):
    """Its numbers are small and whole, and so exact in any order and in any type."""
    rows, columns = choose.choice([3, 40, 1100]), choose.choice([2, 10, 24, 136])
    numbers = np.random.default_rng(choose.randrange(1 << 30))
    is_open = maybe_open(choose, 0)

    def fresh():
        values = numbers.integers(-2, 3, (rows, columns)).astype("f4")
        return f.cast(f.feed(values.astype(choose.choice(["f2", "f4"])), open_axes=is_open), "f32")

    def along_rows(x):
        total = f.reduce(choose.choice(["sum", "max"]), x, 1)
        return f.op(f"expand_dims {total} axes [1]", [total], [x.shape[0], 1])

    values = [fresh(), fresh()]
    for _ in range(choose.randrange(3, 12)):
        x, y = choose.choice(values[-3:]), choose.choice(values)
        other = choose.choice([lambda: y, lambda: along_rows(y), lambda: f.whole(columns)])()  # noqa: B023
        z = f.apply(choose.choice(["add", "sub", "mul"]), x, other)
        values.append(z := f.apply("maximum", f.apply("minimum", z, 5.0), -5.0))
        if choose.random() < 0.3:
            narrow = f.cast(z, "f16")
            f.results.append(narrow)
            values.append(f.cast(narrow, "f32"))
        if choose.random() < 0.4:
            f.results.append(f.reduce("sum", values[-1], 0))
    f.results.append(f.apply("neg", values[-1]))
    return 0


first, end = map(int, sys.argv[1:3]) if sys.argv[1:] else (0, 2)
for seed in range(first, end):
    choose = random.Random(seed)
    for add, count in ((add_product, 16), (add_attention, 4), (add_layers, 6)):
        f = Function()
        (tolerance,) = {add(f, choose) for _ in range(count)}
        program = scratch(".mlir", str(f))
        got = run(program, "--steps=4", feeds=f.feeds)
        for name, want in run(program, ON_CPU, feeds=f.feeds).items():
            problem = difference(name, got[name], want, tolerance)
            assert not problem, f"seed {seed}: {problem} in\n{f}"
