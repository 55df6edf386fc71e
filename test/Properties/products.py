# Products and convolutions agree with NumPy, whichever method their shapes choose.
# RUN: %python %s

import sys

import numpy as np
from harness import run, scratch
from programs import function, run_on_each_set, tensor_type

np.seterr(all="ignore")
SEEDS = int(sys.argv[1]) if len(sys.argv) > 1 else 1


def type_of(value):
    return tensor_type(value.shape, value.dtype)


def compute(cases):
    """Each case is an op's text with two holes, its operands, and an array like its result."""
    feeds, lines, results = {}, [], {}
    for index, (text, x, y, like) in enumerate(cases):
        feeds |= {f"x{index}": x, f"y{index}": y}
        results[f"r{index}"] = tensor_type(like.shape, x.dtype)
        op = text.format(f"%x{index}", f"%y{index}")
        lines.append(
            f"%r{index} = dtf.{op} : ({type_of(x)}, {type_of(y)}) -> {results[f'r{index}']}"
        )
    program = function({name: type_of(value) for name, value in feeds.items()}, lines, results)
    return run(scratch(".mlir", program), "--intra-op-threads=3", feeds=feeds).values()


def check_exactly(cases):
    for (text, x, y, expected), actual in zip(cases, compute(cases), strict=True):
        np.testing.assert_array_equal(actual, expected, f"{text} on {x.shape} and {y.shape}")


def small_integers(numbers, *shape, dtype=np.float32):
    return numbers.integers(-3, 4, shape).astype(dtype)


def product_case(numbers, is_sparse=False):
    rows, depth, columns = (numbers.integers(1, numbers.choice([5, 20, 140, 1300])) for _ in "mkn")
    if is_sparse:
        rows, depth, columns = rows + 64, depth + 64, columns + 256
    dtype = numbers.choice([np.float32, np.float32, np.float64])
    a = small_integers(numbers, rows, depth, dtype=dtype)
    b = small_integers(numbers, depth, columns, dtype=dtype)
    if is_sparse:
        a = np.maximum(a, 0)
        # Even a zero makes a NaN of an infinity.
        b[-1, -1] = numbers.choice([1, 1, np.inf])
    turns = numbers.integers(2, size=2)
    text = "matmul " + ", ".join("{} transposed" if turn else "{}" for turn in turns)
    return text, a.T.copy() if turns[0] else a, b.T.copy() if turns[1] else b, a @ b


def convolution_cases(image, kernel, padding, draw):
    """A 3 by 3 convolution, and its two gradients."""
    top, bottom, left, right = padding
    padded = np.pad(image.astype(float), [(0, 0), (top, bottom), (left, right), (0, 0)])
    height, width = padded.shape[1] - 2, padded.shape[2] - 2
    slope = draw(len(image), height, width, kernel.shape[3])
    output, by_image, by_kernel = 0, np.zeros_like(padded), np.zeros(kernel.shape)
    for i, j in np.ndindex(3, 3):
        window = np.s_[:, i : i + height, j : j + width]
        output = output + padded[window] @ kernel[i, j]
        by_image[window] += slope.astype(float) @ kernel[i, j].T
        by_kernel[i, j] = np.tensordot(padded[window], slope, ((0, 1, 2), (0, 1, 2)))
    by_image = by_image[:, top : top + image.shape[1], left : left + image.shape[2]]
    operands = f" {{}}, {{}} padding {list(map(int, padding))}"
    return [
        ("conv" + operands, image, kernel, output),
        ("conv_transpose" + operands, slope, kernel, by_image),
        ("conv_filter" + operands, image, slope, by_kernel),
    ]


def random_convolution(numbers, draw):
    batch, height, width = numbers.integers(1, 5), *numbers.integers(7, 30, 2)
    inputs, outputs = numbers.integers(14, 80, 2)
    image, kernel = draw(batch, height, width, inputs), draw(3, 3, inputs, outputs)
    return convolution_cases(image, kernel, numbers.integers(0, 4, 4), draw)


for seed in range(SEEDS):
    numbers = np.random.default_rng(seed)

    def whole(*shape, numbers=numbers):
        return small_integers(numbers, *shape)

    check_exactly([product_case(numbers, is_sparse=index < 24) for index in range(140)])
    check_exactly([case for _ in range(12) for case in random_convolution(numbers, whole)])


# Thin products with an epilogue, whose last rows and columns fill no whole tile.
feeds, lines, expected = {}, [], {}
for n in range(24):
    rows, depth = numbers.integers(20, 700), numbers.integers(1, 270)
    columns = numbers.choice([2, 3, 4, 7, 8, 13, 16])
    shapes = {"a": (rows, depth), "b": (depth, columns), "v": (columns,), "r": (rows, columns)}
    a, b, bias, residual = values = [whole(*shape) for shape in shapes.values()]
    feeds |= {f"{name}{n}": value for name, value in zip(shapes, values, strict=True)}
    expected[f"y{n}"] = np.maximum(a @ b + bias + residual, 0)
    result = type_of(residual)
    lines += [
        f"%p{n} = dtf.matmul %a{n}, %b{n} : ({type_of(a)}, {type_of(b)}) -> {result}",
        f"%q{n} = dtf.add %p{n}, %v{n} : ({result}, {type_of(bias)}) -> {result}",
        f"%s{n} = dtf.add %q{n}, %r{n} : {result}",
        f"%z{n} = dtf.constant dense<0.0> : {result}",
        f"%y{n} = dtf.maximum %s{n}, %z{n} : {result}",
    ]
arguments, results = ({k: type_of(v) for k, v in each.items()} for each in (feeds, expected))
for name, fetched in run_on_each_set(function(arguments, lines, results), feeds):
    np.testing.assert_equal(fetched, expected, name)


def normal(*shape):
    return numbers.normal(size=shape).astype(np.float32)


# Winograd's method is about as precise as a plain sum in f32.
cases = convolution_cases(normal(4, 16, 16, 64), normal(3, 3, 64, 64), [1] * 4, normal)
for (text, _, _, expected), actual in zip(cases, compute(cases), strict=True):
    error = np.sqrt(np.mean((actual - expected) ** 2) / np.mean(expected**2))
    assert error < 4e-7, f"{text} is off by {error}"


def positive_with_infinity(*shape):
    values = np.ones(shape, np.float32)
    values[0, 5, 6, 7] = np.inf
    return values


# An infinity stays one, though that method subtracts.
image, kernel = positive_with_infinity(4, 16, 16, 32), np.ones((3, 3, 32, 32), np.float32)
cases = convolution_cases(image, kernel, [0] * 4, positive_with_infinity)
assert all(np.isinf(case[3]).any() and not np.isnan(case[3]).any() for case in cases)
check_exactly(cases)


def rare(*shape):
    """Positive in a few places, and 0 in all others."""
    return abs(normal(*shape)) * (numbers.random((*shape[:3], 1)) < 0.05)


def on_left(*shape):
    values = abs(normal(*shape))
    values[:, :, 7:] = 0
    return values


def on_right_in_one_channel(*shape):
    values = normal(*shape)
    values[:, :, :7, 5] = 0
    return values


# Where the direct sum is 0 or tiny, that method leaves no noise in its place.
ring, faint = abs(normal(3, 3, 64, 64)), abs(normal(3, 3, 64, 64))
ring[1, 1] = 0
faint[1, 1] *= 1e-9
for kernel in (ring, faint):
    cases = convolution_cases(rare(4, 16, 16, 64), kernel, [1] * 4, rare)
    cases += convolution_cases(on_left(4, 16, 16, 64), kernel, [1] * 4, rare)
    for (text, _, _, expected), actual in zip(cases, compute(cases), strict=True):
        np.testing.assert_allclose(actual, expected, 1e-2, err_msg=text)

# With both signs, and with few enough zeros in the filter's gradient to mend them one by one.
ring *= numbers.choice([-1, 1], ring.shape)
cases = convolution_cases(rare(4, 16, 16, 64), ring, [1] * 4, rare)[:2]
image = normal(4, 16, 16, 64)
image[..., :8] = on_left(4, 16, 16, 8)
cases += convolution_cases(image, ring, [1] * 4, on_right_in_one_channel)[2:]
# A channel of the image that is nearly dead, and alive only at the border.
image = normal(4, 16, 16, 64)
image[..., 3] = 0
image[:, 0, 4:6, 3] = normal(4, 2)
cases += convolution_cases(image, ring, [1] * 4, normal)[2:]
for (text, _, _, expected), actual in zip(cases, compute(cases), strict=True):
    assert (expected == 0).any()
    np.testing.assert_array_equal(actual == 0, expected == 0, text)
    np.testing.assert_allclose(actual, expected, 0, 1e-3, err_msg=text)
