"""Cases for what a language model does for each token."""

from functools import partial
from itertools import product

import numpy as np

from ..writing import Function, Model, Value
from .attention import TOLERANCES
from .registry import CASES, Case, case


def cached_attention(element: str, _: Model, f: Function) -> None:
    def add(
        queries: int,
        keys: int,
        depths: tuple[int, int] = (16, 16),
        flags: str = "",
        bias: Value | None = None,
        heads: tuple[int, int] = (1, 1),
        batch: int = 1,
    ) -> None:
        def cache(depth: int) -> Value:
            old = f.sample(keys - 1, batch, heads[1], depth, element=element, open_axes=[0])
            new = f.sample(1, batch, heads[1], depth, element=element)
            return f.transpose(f.extend(old, new), 1, 0, 2, 3)

        q = f.sample(batch, queries, heads[0], depths[0], element=element, open_axes=[1])
        f.results.append(y := f.attention(q, cache(depths[0]), cache(depths[1]), bias, flags))
        if element in TOLERANCES:
            f.tolerances[y.name] = TOLERANCES[element]

    add(1, 1)
    add(1, 70, (64, 64), heads=(4, 2), batch=2)
    add(3, 131, (48, 80), "causal")
    add(2, 20, (256, 256))
    # Several blocks share the keys, and the mask hides all those of the first.
    mask = np.zeros((1, 1, 1, 600), "f4")
    mask[..., :300] = -np.inf
    add(2, 600, bias=f.feed(mask, element, open_axes=[3]), heads=(2, 1))
    # The first queries see no key.
    add(5, 3, flags="causal quiet")
    add(40, 9, flags="causal quiet")
    # The lanes beyond the last key must not see its value.
    (values := np.ones((1, 3, 1, 16), "f4"))[0, 2, 0, 5] = np.inf
    q, k = (f.whole(1, n, 1, 16, element=element) for n in (1, 3))
    f.results.append(f.attention(q, k, f.feed(values, element)))
    # Prompts.
    add(150, 170, flags="causal")
    add(
        13,
        30,
        (128, 64),
        bias=f.sample(1, 2, 13, 30, element=element, open_axes=[2, 3]),
        heads=(2, 1),
    )
    add(9, 11, (192, 256))


for each in ("f32", "f16"):
    sanitizers = ("memcheck", "racecheck") if each == "f32" else ()
    CASES[f"cached_attention_{each}"] = Case(
        partial(cached_attention, each), sanitizers=sanitizers, steps=3
    )


@case(sanitizers=("memcheck",), steps=3)
def quantized_products(_: Model, f: Function) -> None:
    """The numbers are whole or halves, so that all sums are exact."""

    def random_bytes(*shape: int) -> Value:
        return f.feed(np.random.default_rng(len(f.arguments)).integers(0, 256, shape, "u1"))

    for element, bits, (columns, blocks, size), has_zeros in (
        ("f32", 4, (19, 3, 16), False),
        ("f32", 4, (5, 75, 16), True),
        ("f32", 2, (9, 5, 4), True),
        ("f32", 8, (7, 2, 32), True),
        ("f32", 4, (4099, 1, 8), False),
        ("f32", 4, (8195, 1, 4), False),
        ("f16", 4, (11, 3, 8), True),
        ("bf16", 2, (6, 1, 4), False),
        # No kernel reads half of a word.
        ("f32", 4, (3, 5, 2), False),
    ):
        weights = random_bytes(columns, blocks, size)
        terms = [f.apply("mul", f.whole(columns, blocks, element=element), 0.5)]
        terms += [random_bytes(columns, -(-blocks * bits // 8))] * has_zeros
        for rows in (1, 3, 6) if columns < 100 else (1,):
            x = f.whole(rows, blocks * size * 8 // bits, element=element)
            f.results.append(f.quantized_matmul(x, weights, bits, *terms))


@case(sanitizers=("memcheck",), steps=3)
def token_kernels(_: Model, f: Function) -> None:
    for element, depth, negates in (("f32", 64, True), ("f32", 6, False), ("f16", 32, True)):
        x = f.transpose(f.whole(2, 5, 3, depth, element=element), 0, 2, 1, 3)
        cosines, sines = (f.whole(1, 1, 5, depth, element=element) for _ in range(2))
        f.results.append(f.rotate(x, cosines, sines, negates))
    for element, rows, flip in product(("f32", "f16", "bf16"), (1, 3), (False, True)):
        w = f.sample(*((52, 100) if flip else (100, 52)), element=element)
        y = f.matmul(f.sample(1, rows, 100, element=element, open_axes=[0, 1]), w, flip_b=flip)
        f.results.append(f.apply("add", y, f.sample(52, element=element)))
    # Only the first of these transposes leaves the elements in their order.
    for shape in ((1, 5, 3), (2, 5, 3), (4, 4, 1)):
        f.results.append(f.transpose(f.sample(*shape, open_axes=[0, 1]), 1, 0, 2))
    # Rows that follow the base, that leave gaps, and that replace some of its own.
    for element, (starts, length) in product(
        ("f32", "i8"), (([3, 3], 5), ([3, 5], 8), ([0, 2], 4))
    ):
        base = f.sample(3, 2, 4, element=element, open_axes=[0])
        places = f.feed(np.array(starts))
        text = f"at {places} : {places.type} length {f.constant(length, 'i64')}"
        f.results.append(f.extend(base, f.sample(2, 2, 4, element=element), text))


@case(sanitizers=("memcheck",), steps=40)
def sequence(_: Model, f: Function) -> None:
    """The cache grows, so a graph has to be edited for each step. It also outgrows its memory."""
    past = f.carried("cache", [1, 2, 32], "f32")
    length = f.define(f"dim {past} axis 0 :", past.shape, past.element)
    position = f.cast(Value(length.name, [], "i64"), "f32")
    x = f.apply("sin", f.apply("add", f.sample(12, 1, 2, 32), position))
    f.carry("cache", present := f.extend(past, x))
    # A second extension of the same base must not write over the first.
    other = f.extend(past, f.apply("neg", x))
    keys = f.transpose(present, 1, 0, 2, 3)
    f.results += [
        f.attention(f.sample(1, 1, 4, 32), keys, keys),
        f.reduce("sum", other, 0),
        present,
    ]
