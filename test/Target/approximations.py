# The polynomials for f32 are good to a few units in the last place, over their whole ranges.
# RUN: %python %s

import math

import numpy as np
from harness import run, scratch
from programs import function, tensor_type

np.seterr(all="ignore")
numbers = np.random.default_rng(0)
COUNT = 50_000


def spread(most):
    """Half are even over the range, and half over its powers of ten. Sorting keeps the extreme ones,
    which send a whole vector to the C library, away from the others."""
    sizes = np.exp(numbers.uniform(-60, np.log(most), COUNT)) * numbers.choice([-1, 1], COUNT)
    return np.sort(np.concatenate([numbers.uniform(-most, most, COUNT), sizes])).astype(np.float32)


CASES = [
    ("exp", np.exp, [spread(100)], 2),
    ("exp", np.exp, [np.linspace(-88, -86, 2 * COUNT, dtype=np.float32)], 2),
    ("exp", np.exp, [np.linspace(88, 89, 2 * COUNT, dtype=np.float32)], 2),
    ("expm1", np.expm1, [spread(100)], 4),
    ("log1p", np.log1p, [spread(1e30)], 4),
    ("tanh", np.tanh, [spread(12)], 6),
    ("tanh", np.tanh, [spread(3e38)], 6),
    ("erf", np.vectorize(math.erf), [spread(5)], 6),
    ("erfc", np.vectorize(math.erfc), [spread(9)], 8),
    ("sin", np.sin, [spread(2e6)], 3),
    ("cos", np.cos, [spread(2e6)], 3),
    ("pow", np.power, [abs(spread(1e3)), numbers.permutation(spread(30))], 1),
    (
        "pow",
        np.power,
        [spread(9).round(1), numbers.integers(1, 9, 2 * COUNT).astype(np.float32)],
        1,
    ),
]
TYPE = tensor_type([2 * COUNT], np.dtype(np.float32))
for op, exact, inputs, limit in CASES:
    feeds = dict(zip("xy", inputs, strict=False))
    line = f"%r = dtf.{op} {', '.join('%' + name for name in feeds)} : {TYPE}"
    [got] = run(
        scratch(".mlir", function(dict.fromkeys(feeds, TYPE), [line], {"r": TYPE})), feeds=feeds
    ).values()
    wanted = exact(*(x.astype(float) for x in inputs))
    rounded = wanted.astype(np.float32)
    is_finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~is_finite], rounded[~is_finite], op)
    # What is too small to be normal is 0.
    tiny = np.finfo(np.float32).tiny
    unit = np.where(abs(wanted) < tiny, tiny, abs(np.spacing(rounded)))
    worst = (abs(got - wanted) / unit)[is_finite].max()
    assert worst <= limit, f"{op} is off by {worst} units"
