# Where the compiler says that rows may be joined, each part of a batch gets what it would alone.
# The models are random chains of ops that move, merge, count and mix axes.
# RUN: %onnx %s

import random
import re
import sys

import numpy as np
import onnxruntime
from harness import scratch, tool
from onnx_models import normal, write

# Each takes X, of rank 3, to Y. B, S and D are the first feed's sizes, as lists of one.
OPS = [
    "Y = Tanh(X)",
    "Y = Add(X, x)",
    "Y = Mul(X, z)",
    "Y = Softmax<axis = AXIS>(X)",
    "Y = Transpose<perm = [1, 0, 2]>(X)",
    "Y = Transpose<perm = [0, 2, 1]>(X)",
    "T = ReduceMax(X, axesAXIS) Y = Sub(X, T)",
    "Y = CumSum(X, axisAXIS)",
    "Y = Concat<axis = AXIS>(X, X)",
    "Y = Gather<axis = AXIS>(X, axes0)",
    "Y = Slice(X, axes0, B, axesAXIS)",
    "T = Transpose<perm = [0, 2, 1]>(X) Y = MatMul(X, T)",
    "T = Cast<to = 1>(SIZE) Y = Mul(X, T)",
    "T = Concat<axis = 0>(SIZES) Y = Reshape(X, T)",
    "T = Concat<axis = 0>(SIZES) Y = Reshape(X, T)",
    "T = Concat<axis = 0>(SIZES) Y = Expand(X, T)",
    "T = Squeeze(SIZE) U = Range(axis0, T, axis1) V = Cast<to = 1>(U) Y = Add(X, V)",
]
CONSTANTS = {f"axis{i}": np.int64(i) for i in range(3)} | {
    f"axes{i}": np.int64([i]) for i in range(3)
}


def chain(rng):
    lines = "B = Shape<end = 1>(x) S = Shape<start = 1, end = 2>(x) D = Shape<start = 2>(x)\n"
    lines += "M = Mul(B, S)  v0 = Identity(x)\n"
    for step in range(length := rng.randint(1, 3)):
        line = rng.choice(OPS).replace("AXIS", str(rng.randrange(3)))
        sizes = rng.choice(
            [
                ["B", "S", "D"],
                ["B", "rest", "D"],
                ["M", "axes1", "rest"],
                ["rest", "axes1", "axes2"],
            ]
        )
        if rng.random() < 0.5:
            rng.shuffle(sizes)
        names = {"SIZES": ", ".join(sizes), "SIZE": rng.choice("BSM")}
        names |= {"X": f"v{step}", "Y": f"v{step + 1}"} | {x: f"{x.lower()}_{step}" for x in "TUV"}
        lines += (
            re.sub(r"\b[A-Z]+\b", lambda word, names=names: names.get(word[0], word[0]), line)
            + "\n"
        )
    graph = f"g (float[b, s, 2] x, float[b, 1, 1] z) => (float[?, ?, ?] v{length}) {{ {lines} }}"
    return write(graph, rest=np.int64([-1]), **CONSTANTS)


def results_of(path, feeds):
    """ONNX Runtime's, for the whole batch and then for its parts. None where it fails."""
    results = []
    for rows in (slice(0, 4), slice(0, 1), slice(1, 3), slice(3, 4)):
        try:
            session = onnxruntime.InferenceSession(path)
            results += session.run(None, {name: x[rows] for name, x in feeds.items()})
        except Exception:
            results.append(None)
    return results


marked = unmarked = 0
for seed in range(int(sys.argv[1]) if sys.argv[1:] else 100):
    path = chain(rng := random.Random(seed))
    feeds = {"x": normal(4, rng.choice([1, 2, 4]), 2), "z": normal(4, 1, 1)}
    whole, *parts = results_of(path, feeds)
    # A joined step that fails is run again in parts.
    if whole is None:
        continue
    tool("dtf-translate", "--import-onnx", path, "-o", text := scratch(".mlir"))
    if "dtf.rows_apart" not in tool("dtf-opt", text, "--dtf-partition-pipeline").stdout:
        unmarked += 1
        continue
    marked += 1
    assert len(whole) % 4 == 0, seed
    for part, share in zip(
        parts, np.split(whole, [len(whole) // 4, len(whole) * 3 // 4]), strict=True
    ):
        assert part is not None and part.shape == share.shape, seed
        np.testing.assert_allclose(part, share, atol=1e-5, err_msg=str(seed))
print(marked, "marked, and", unmarked, "not")
assert marked >= 15 and unmarked >= 15
