# Every computing op agrees with NumPy, at the edges of its types too, on each instruction set.
# RUN: %python %s

import math
import sys

import numpy as np
from harness import run, scratch
from programs import function, run_on_each_set, tensor_type, to_bf16

np.seterr(all="ignore")
numbers = np.random.default_rng(0)


def check(feeds, cases, tolerance=0.0, in_bf16=False):
    """`cases` are an op's text, with the feeds as operands, and its expected value.

    With `in_bf16`, each f32 stands for a bf16."""
    arguments = {name: tensor_type(value.shape, value.dtype) for name, value in feeds.items()}
    lines, results = [], {}
    for text, expected in cases:
        name = f"r{len(results)}"
        results[name] = tensor_type(expected.shape, expected.dtype)
        used = [word[1:].rstrip(",") for word in text.split() if word.startswith("%")]
        lines.append(
            f"%{name} = dtf.{text} : ({', '.join(arguments[x] for x in used)}) -> {results[name]}"
        )
    program = function(arguments, lines, results).replace("f32>", "bf16>" if in_bf16 else "f32>")
    for cpu, actuals in run_on_each_set(program, feeds, sys.argv[1:]):
        for (text, expected), actual in zip(cases, actuals.values(), strict=True):
            message = f"{text} on {arguments} with {cpu}{' in bf16' * in_bf16}"
            if expected.dtype.kind != "f":
                np.testing.assert_array_equal(actual, expected, message)
                continue
            rounded = to_bf16(expected) if in_bf16 else expected
            np.testing.assert_allclose(actual, rounded, tolerance, tolerance / 10, err_msg=message)


def pairs(values, dtype):
    x, y = np.meshgrid(np.array(values, dtype), np.array(values, dtype))
    return x.ravel(), y.ravel()


def comparisons(x, y):
    tests = {"eq": x == y, "ne": x != y, "lt": x < y, "le": x <= y, "gt": x > y, "ge": x >= y}
    return [(f"compare {name} %x, %y", value) for name, value in tests.items()]


UNARY = {
    **{
        name: getattr(np, name)
        for name in [
            "abs",
            "sign",
            "floor",
            "ceil",
            "sqrt",
            "exp",
            "expm1",
            "log",
            "log1p",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
        ]
    },
    **{
        "neg": np.negative,
        "round": np.rint,
        "asin": np.arcsin,
        "acos": np.arccos,
        "atan": np.arctan,
    },
    **{
        "erf": np.vectorize(math.erf),
        "erfc": np.vectorize(math.erfc),
        "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    },
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
}

EDGES = [-np.inf, -200, -7.5, -2.5, -1, -0.25, 0, 1e-4, 0.5, 1, 3, 20, 200, np.inf, np.nan]
FLOATS = {
    **BINARY,
    "div": np.divide,
    "rem": np.fmod,
    "floor_mod": np.mod,
    "pow": np.power,
    "atan2": np.arctan2,
}

for dtype, tolerance, in_bf16 in [
    (np.float16, 2e-3, False),
    (np.float32, 2**-7, True),
    (np.float32, 3e-6, False),
    (np.float64, 1e-13, False),
]:
    x, y = pairs(to_bf16(EDGES) if in_bf16 else EDGES, dtype)
    cases = [(f"{name} %x", apply(x.astype(float)).astype(dtype)) for name, apply in UNARY.items()]
    cases += [(f"{name} %x, %y", apply(x, y)) for name, apply in FLOATS.items()]
    check({"x": x, "y": y}, cases + comparisons(x, y) + [("cast %x", x != 0)], tolerance, in_bf16)

# Arithmetic in bf16 rounds once. Sums are kept in f32, where these are exact, and in bf16 would not be.
x, y = to_bf16(numbers.normal(0, 30, (2, 1000)))
a, b = (numbers.integers(-20, 21, shape).astype(np.float32) for shape in [(37, 300), (300, 70)])
image, taps = a.reshape(1, 37, 3, 100), b[:100].reshape(1, 1, 100, 70)
check(
    {"x": x, "y": y, "a": a, "b": b, "image": image, "taps": taps},
    [
        *((f"{name} %x, %y", FLOATS[name](x, y)) for name in ["add", "sub", "mul", "div"]),
        ("matmul %a, %b", a @ b),
        ("matmul %a, %a transposed", a @ a.T),
        ("conv %image, %taps", image @ taps[0, 0]),
        ("pool max %image window [1, 3]", image.max(2, keepdims=True)),
        ("reduce sum %a axes [1]", a.sum(1)),
        ("reduce sum %b axes [0]", b.sum(0)),
        ("reduce max %x axes [0]", x.max()),
        ("argmax %a axis 1", a.argmax(1)),
        ("transpose %a axes [1, 0]", a.T),
    ],
    in_bf16=True,
)

# These are computed in f32, which must not show.
x, image = np.float16([-1, -20]), np.float16([np.nan, -np.inf, np.nan, 3]).reshape(1, 1, 4, 1)
check(
    {"x": x, "y": np.float16(0.1), "image": image},
    [
        ("floor_div %x, %y", x * np.float16(10)),
        ("pool max %image window [1, 2] strides [1, 2]", np.float16([[[[-65504], [3]]]])),
    ],
)

# Each NaN is distinct, and the first of the two zeros stands for both.
UNIQUE = """func.func @main(%x: tensor<5xf32>) -> (tensor<?xf32>, tensor<5xi64>) {
  %y:2 = dtf.unique %x on "/cpu:0" : (tensor<5xf32>) -> (tensor<?xf32>, tensor<5xi64>)
  return %y#0, %y#1 : tensor<?xf32>, tensor<5xi64>
}"""
feeds = {"x": np.float32([np.nan, -0.0, np.nan, 0, 1])}
values, positions = run(scratch(".mlir", UNIQUE), feeds=feeds).values()
np.testing.assert_array_equal(1 / values, [np.nan, -np.inf, np.nan, 1])
np.testing.assert_array_equal(positions, [0, 1, 2, 1, 3])

for dtype in [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]:
    limits = np.iinfo(dtype)
    x, y = pairs([limits.min, 0, 1, 2, 7, limits.max] + [-1, -3] * (limits.min < 0), dtype)
    divisor, shift = np.where(y == 0, dtype(1), y), np.clip(y, dtype(0), dtype(limits.bits - 1))
    integers = {**BINARY, "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    cases = [(f"{name} %x, %y", apply(x, y)) for name, apply in integers.items()]
    cases += [
        ("floor_div %x, %d", x // divisor),
        ("floor_mod %x, %d", x % divisor),
        ("rem %x, %d", np.fmod(x, divisor)),
    ]
    cases += [("div %x, %d", (x - np.fmod(x, divisor)) // divisor), ("pow %x, %s", x**shift)]
    cases += [("shift_left %x, %y", x << shift), ("shift_right %x, %y", x >> shift)]
    cases += [("neg %x", -x), ("abs %x", abs(x)), ("sign %x", np.sign(x)), ("not %x", ~x)]
    cases += [("cast %x", x.astype(to)) for to in (bool, np.int8, np.uint16, np.int64, np.float64)]
    check({"x": x, "y": y, "d": divisor, "s": shift}, cases + comparisons(x, y))

x = numbers.normal(0, 30, (700, 301)).astype(np.float32)
labels = numbers.dirichlet(np.ones(301), 700).astype(np.float32)
shifted = x.astype(float) - x.max(1, keepdims=True)
logs = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
ties = np.array([[1, 5, 5, np.nan], [np.nan, -np.inf, 2, 2]], np.float32)
check(
    {"x": x, "labels": labels, "ties": ties, "mask": x > 70},
    [
        ("softmax %x", np.exp(logs).astype(np.float32)),
        ("log_softmax %x", logs.astype(np.float32)),
        ("cross_entropy %x, %labels", -(labels * logs).sum(1).astype(np.float32)),
        ("reduce mean %labels axes [0, 1]", labels.mean(dtype=float).astype(np.float32)),
        ("reduce max %x axes [0]", x.max(0)),
        ("reduce product %ties axes [0]", ties.prod(0)),
        ("reduce max %mask axes [1]", (x > 70).any(1)),
        ("reduce min %mask axes [0]", (x > 70).all(0)),
        ("argmin %x axis 0", x.argmin(0)),
        ("argmax %ties axis 1", np.array([1, 2])),
    ],
    2e-5,
)

# Large enough to be split among threads, and batched with broadcasting.
for dtype in [np.float16, np.float32, np.float64, np.int8, np.int32, np.int64]:
    a, b, c = (
        numbers.integers(-2, 3, shape).astype(dtype)
        for shape in [(530, 300), (2, 1, 9, 300), (3, 300, 70)]
    )
    wide = a.astype(float)
    products = [
        ("%a, %a transposed", wide @ wide.T),
        ("%a transposed, %a", wide.T @ wide),
        ("%b, %c", b.astype(float) @ c),
    ]
    check(
        {"a": a, "b": b, "c": c},
        [(f"matmul {text}", value.astype(np.int64).astype(dtype)) for text, value in products],
    )
