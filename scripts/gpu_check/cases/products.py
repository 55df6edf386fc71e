"""Cases for what cuBLASLt and cuDNN compute, and for the epilogues that follow."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..writing import Function, Model, Value
from .registry import CASES, Case, case

FLOATS = ("f16", "bf16", "f32", "f64")


@case()
def libraries(_: Model, f: Function) -> None:
    """check.py runs this first, to learn which libraries dtf finds."""
    f.results.append(f.matmul(f.sample(8, 8), f.sample(8, 8)))
    x, w = f.sample(1, 4, 4, 8, element="f16"), f.sample(2, 2, 8, 8, element="f16")
    f.results.append(f.conv(x, w, "", 3, 3))


@case(sanitizers=("memcheck",))
def products(_: Model, f: Function) -> None:
    batches = [((), ()), ((3,), ()), ((), (3,)), ((2, 3), (2, 3)), ((2, 1), (1, 3)), ((2, 3), (3,))]
    for (left, right), flip_a, flip_b in product(batches, (False, True), (False, True)):
        a, b = (
            f.sample(*left, *((7, 5) if flip_a else (5, 7))),
            f.sample(*right, *((9, 7) if flip_b else (7, 9))),
        )
        f.results.append(f.matmul(a, b, flip_a, flip_b))
    for element, depth in (("f16", 24), ("bf16", 24), ("f64", 24), ("f32", 0), ("f32", 1)):
        f.results.append(
            f.matmul(f.sample(8, depth, element=element), f.sample(depth, 16, element=element))
        )
    for batch, finish in product(((), (2,)), ("", "maximum", "minimum")):
        x = f.apply(
            "add", f.matmul(f.sample(*batch, 33, 20), f.sample(*batch, 20, 12)), f.sample(12)
        )
        f.results.append(f.apply(finish, x, 0.0) if finish else x)


@case(sanitizers=("memcheck", "racecheck"), steps=4)
def small_products(_: Model, f: Function) -> None:
    """Generated kernels do all but the last, which is too deep for them."""
    shapes = (
        (1, 260, 33),
        (100, 196, 10),
        (36, 10, 132),
        (67, 131, 35),
        (64, 256, 64),
        (3, 4100, 4),
    )
    for (rows, depth, columns), flip_a, flip_b in product(shapes, (False, True), (False, True)):
        a = f.sample(*((depth, rows) if flip_a else (rows, depth)))
        b = f.sample(*((columns, depth) if flip_b else (depth, columns)))
        f.results.append(f.matmul(a, b, flip_a, flip_b))
    # A dense layer and its weights' gradient, for a batch of any size.
    for batch in (1, 45, 300):
        x, y = f.sample(batch, 24, open_axes=[0]), f.sample(batch, 12, open_axes=[0])
        f.results += [f.matmul(x, f.sample(24, 12)), f.matmul(x, y, flip_a=True)]


def with_nan(f: Function, element: str, *shape: int, at: int) -> Value:
    """Whole numbers, but for one index of the first axis."""
    numbers = np.random.default_rng(len(f.arguments)).integers(-2, 3, shape).astype("f4")
    numbers[at] = np.nan
    return f.feed(numbers, element)


def epilogues(element: str, _: Model, f: Function) -> None:
    """The numbers are whole, so it does not matter between which ops a device rounds."""

    def finish(y: Value, scales: bool, shifts: bool, has_low: bool, has_high: bool) -> None:
        columns = y.shape[-1]
        assert columns is not None
        if scales:
            y = f.apply("mul", y, with_nan(f, element, columns, at=2))
        if shifts:
            y = f.apply("add", y, with_nan(f, element, columns, at=columns - 1))
        if has_low:
            y = f.apply("maximum", y, -3.0 if scales else 0.0)
        f.results.append(f.apply("minimum", y, 6.0) if has_high else y)

    def convolve(channels: int, filters: int, groups: int = 1) -> Value:
        # A whole image is NaN, since an engine that uses transforms may spread one within it.
        x = with_nan(f, element, 3, 5, 3, channels, at=1)
        w = f.whole(3, 1, channels // groups, filters, element=element)
        return f.conv(x, w, "padding same", 5, 3)

    def multiply(rows: int, depth: int, columns: int, *batch: int) -> Value:
        x = with_nan(f, element, *batch, rows, depth, at=1)
        return f.matmul(x, f.whole(*batch, depth, columns, element=element))

    for kinds in product((False, True), repeat=4):
        finish(multiply(13, 7, 11), *kinds)
        finish(convolve(3, 7), *kinds)
    # A bias, a bias with a ReLU, and everything. The libraries have other kernels for these sizes.
    for kinds in ((False, True, False, False), (False, True, True, False), (True,) * 4):
        for y in (multiply(16, 8, 16), multiply(5, 7, 9, 3), convolve(8, 8), convolve(6, 9, 3)):
            finish(y, *kinds)


def add_convolution(f: Function, x: Value, w: Value, window: str, *sides: int) -> None:
    y = f.conv(x, w, window, *sides)
    # The loss is linear, so a y that was rounded differently does not change the gradients.
    slopes = f.sample(*(n for n in y.shape if n is not None), element=y.element)
    f.results += [y, *f.gradients(f.apply("mul", y, slopes), x, w)]


def convolutions(element: str, _: Model, f: Function) -> None:
    for image, kernel, window, sides in (
        # Wide and aligned enough for tensor cores, which would round f32 to TF32.
        ((2, 4, 4, 32), (3, 3, 32, 16), "padding same", (4, 4)),
        ((3, 7, 6, 3), (3, 2, 3, 5), "strides [2, 1] padding same", (4, 6)),
        ((2, 8, 7, 5), (2, 3, 5, 7), "dilations [3, 2] padding [1, 0, 0, 2]", (6, 5)),
        ((2, 5, 5, 8), (1, 1, 8, 8), "strides [2, 2]", (3, 3)),
        ((2, 5, 5, 6), (3, 3, 3, 4), "", (3, 3)),
        ((2, 5, 5, 8), (3, 3, 1, 8), "padding same", (5, 5)),
    ):
        x, w = f.sample(*image, element=element), f.sample(*kernel, element=element)
        add_convolution(f, x, w, window, *sides)


@case(steps=4)
def infinities(_: Model, f: Function) -> None:
    """cuDNN has engines that would spread one infinity, and does not say so of all of them."""

    def positive(element: str, *shape: int) -> Value:
        return f.feed(np.ones(shape, "i1"), element)

    def with_infinity(element: str, *shape: int) -> Value:
        (numbers := np.full(shape, 2**-6, "f4"))[1, 5, 5, 1] = np.inf
        return f.feed(numbers, element)

    for element, groups in product(("f16", "f32"), (1, 2)):
        x, w = with_infinity(element, 8, 16, 16, 32), positive(element, 3, 3, 32 // groups, 64)
        y = f.conv(x, w, "padding same", 16, 16)
        f.results += [y, *f.gradients(f.apply("mul", y, positive(element, 8, 16, 16, 64)), w)]
        f.results += f.gradients(f.apply("mul", y, with_infinity(element, 8, 16, 16, 64)), x)


for each in FLOATS:
    sanitizers = ("memcheck",) if each == "f16" else ()
    CASES[f"epilogues_{each}"] = Case(
        partial(epilogues, each), also_as_ptx=each == "bf16", sanitizers=sanitizers
    )
    CASES[f"convolutions_{each}"] = Case(partial(convolutions, each), sanitizers=sanitizers)


@case()
def deep_sums(_: Model, f: Function) -> None:
    """Each sum climbs far, and then falls back to a small result. In f32 that is exact. In 16 bits,
    the error is a large part of the result."""

    def positive(*shape: int) -> Any:
        return np.random.default_rng(len(f.arguments)).integers(1, 4, shape).astype("i1")

    def turning(axis: int, *shape: int) -> Any:
        first, second = np.split(positive(*shape), 2, axis)
        return np.concatenate([first, -second], axis)

    for element in ("f16", "bf16"):
        feed = partial(f.feed, element=element)
        f.results.append(f.matmul(feed(positive(8, 4096)), feed(turning(0, 4096, 8))))
        x, w = feed(positive(1, 3, 3, 2048)), feed(turning(2, 2, 2, 2048, 8))
        f.results.append(f.conv(x, w, "", 2, 2))
        x, w = feed(positive(1, 3, 3, 8)), feed(turning(3, 2, 2, 8, 2048))
        loss = f.apply("mul", f.conv(x, w, "", 2, 2), feed(positive(1, 2, 2, 2048)))
        f.results += f.gradients(loss, x)
        x, w = feed(positive(8, 17, 17, 8)), feed(positive(2, 2, 8, 8))
        loss = f.apply("mul", f.conv(x, w, "", 16, 16), feed(turning(0, 8, 16, 16, 8)))
        f.results += f.gradients(loss, w)
