"""Cases for attention in tiles, with its gradients."""

from functools import partial

import numpy as np

from ..writing import Function, Model, Value
from .registry import CASES, Case

# The weights are rounded to 16 bits before their products, which a CPU does not do.
TOLERANCES = {"f16": 0.02, "bf16": 0.15}


def attention(element: str, _: Model, f: Function) -> None:
    def add(
        queries: int,
        keys: int,
        depths: tuple[int, int] = (16, 16),
        flags: str = "",
        bias: Value | None = None,
        wanted: str = "qkv",
        heads: tuple[int, int] = (1, 1),
        batches: tuple[int, int] = (1, 1),
    ) -> None:
        q = f.sample(batches[0], queries, heads[0], depths[0], element=element)
        k, v = (f.sample(batches[1], keys, heads[1], n, element=element) for n in depths)
        y = f.attention(q, k, v, bias, flags)
        slopes = f.sample(batches[0], queries, heads[0], depths[1], element=element)
        sources = [x for x, letter in zip((q, k, v), "qkv", strict=True) if letter in wanted]
        for result in [y, *f.gradients(f.apply("mul", y, slopes), *sources)]:
            f.results.append(result)
            f.tolerances[result.name] = TOLERANCES[element]

    # Several blocks and tiles on each side, none of them whole.
    add(150, 150, flags="causal")
    add(70, 200, (64, 64), flags="causal")
    add(131, 67, (24, 40))
    add(20, 40, (128, 128), wanted="kv")
    add(1, 70, (8, 8), heads=(4, 2), batches=(2, 1))
    # The first queries see no key.
    add(40, 9, flags="causal quiet", wanted="qv")
    add(33, 70, bias=f.sample(1, 2, 33, 70, element=element), heads=(2, 1), batches=(2, 2))
    # The first item hides a whole tile of keys, and the second all of them.
    mask = np.zeros((2, 1, 1, 80), "f4")
    mask[0, ..., :64] = mask[1] = -np.inf
    add(17, 80, bias=f.feed(mask, element), flags="quiet", batches=(2, 2), wanted="qk")


for each in TOLERANCES:
    sanitizers = ("memcheck", "racecheck") if each == "bf16" else ()
    CASES[f"attention_{each}"] = Case(
        partial(attention, each), also_as_ptx=each == "bf16", sanitizers=sanitizers, steps=4
    )
