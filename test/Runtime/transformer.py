# Attention and quantized products agree with NumPy at random sizes, on every instruction set.
# RUN: %python %s

import itertools

import numpy as np
from definitions import instruction_sets
from harness import assert_mentions, run, scratch, tool

rng = np.random.default_rng(0)


def type_of(array):
    element = {"float32": "f32", "float16": "f16", "float64": "f64", "uint8": "ui8"}
    return f"tensor<{'x'.join(map(str, array.shape))}x{element[array.dtype.name]}>"


class Program:
    """Many ops in one entry, so that it is compiled once."""

    def __init__(self):
        self.feeds, self.lines, self.wanted = {}, [], []

    def add(self, text, operands, wanted):
        names = [f"x{len(self.feeds) + i}" for i in range(len(operands))]
        self.feeds.update(zip(names, operands, strict=True))
        self.wanted.append(wanted.astype(operands[0].dtype))
        self.lines.append(
            f"%y{len(self.lines)} = {text.format(*('%' + name for name in names))} : "
            f"({', '.join(map(type_of, operands))}) -> {type_of(self.wanted[-1])}"
        )

    def check(self):
        arguments = ", ".join(f"%{name}: {type_of(x)}" for name, x in self.feeds.items())
        types = ", ".join(map(type_of, self.wanted))
        results = ", ".join(f"%y{i}" for i in range(len(self.lines)))
        body = "\n".join([*self.lines, f"return {results} : {types}"])
        path = scratch(".mlir", f"func.func @main({arguments}) -> ({types}) {{\n{body}\n}}")
        for name in instruction_sets():
            got = run(path, f"--instruction-set={name}", feeds=self.feeds)
            for i, wanted in enumerate(self.wanted):
                tolerance = (1e-2 if wanted.dtype == np.float16 else 2e-5) * max(
                    abs(wanted).max(), 1
                )
                np.testing.assert_allclose(
                    got[f"y{i}"], wanted, atol=tolerance, err_msg=f"{name}: {self.lines[i]}"
                )


def attend(q, k, v, bias, is_causal):
    k, v = (np.repeat(np.float64(x), q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = 0.25 * q @ k.swapaxes(2, 3) + bias
    if is_causal:
        queries, keys = scores.shape[2:]
        scores = np.where(np.tri(queries, keys, keys - queries), scores, -np.inf)
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(3, keepdims=True))
        return np.nan_to_num(weights / weights.sum(3, keepdims=True)) @ v


program = Program()
for element in [np.float32] * 40 + [np.float16, np.float64] * 2:
    batch, groups, sharing = rng.integers(1, 4, 3)
    queries, keys = rng.choice([1, 2, 7, 33, 130]), rng.choice([1, 5, 16, 67, 300])
    depth, width = rng.choice([1, 8, 20, 64], 2)
    q = rng.standard_normal((batch, groups * sharing, queries, depth)).astype(element)
    k, v = (rng.standard_normal((batch, groups, keys, n)).astype(element) for n in (depth, width))
    sizes = [rng.choice([1, size]) for size in (batch, groups * sharing, queries, keys)]
    bias = np.where(rng.random(sizes) < 0.2, -np.inf, rng.standard_normal(sizes)).astype(element)
    has_bias, is_causal = rng.random(2) < 0.5
    wanted = attend(q, k, v, bias if has_bias else 0, is_causal)
    orders = [[*map(int, rng.permutation(3)), 3] for _ in range(4)]
    *stored, wanted = (
        np.ascontiguousarray(x.transpose(np.argsort(order)))
        for x, order in zip((q, k, v, wanted), orders, strict=True)
    )
    text = "dtf.attention " + ", ".join(f"{{}} axes {order}" for order in orders[:3])
    text += " scale 0.25" + " plus {}" * int(has_bias) + " causal" * int(is_causal)
    program.add(f"{text} quiet gives axes {orders[3]}", stored + [bias] * int(has_bias), wanted)
program.check()


def packed(numbers, bits):
    padded = np.pad(
        numbers, [(0, 0)] * (numbers.ndim - 1) + [(0, -numbers.shape[-1] % (8 // bits))]
    )
    parts = padded.reshape(*numbers.shape[:-1], -1, 8 // bits)
    return (parts << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


program = Program()
for bits, block, rows in itertools.product((2, 4, 8), (4, 16, 32, 128), (1, 3, 70)):
    columns, blocks = rng.choice([1, 7, 50]), rng.choice([1, 3, 18])
    weights = rng.integers(0, 2**bits, (columns, blocks, block))
    scales = np.float32(rng.standard_normal((columns, blocks)))
    has_zeros = int(rng.integers(2))
    zeros = (
        rng.integers(0, 2**bits, scales.shape) if has_zeros else np.full(scales.shape, 2**bits // 2)
    )
    x = np.float32(rng.standard_normal((rows, blocks * block)))
    floats = (weights - zeros[..., None]) * np.float64(scales[..., None])
    program.add(
        f"dtf.quantized_matmul {{}}, {{}} bits {bits} scales {{}}" + " zeros {}" * has_zeros,
        [x, packed(weights, bits), scales] + [packed(zeros, bits)] * has_zeros,
        x @ floats.reshape(columns, -1).T,
    )
program.check()

# Open sizes that do not fit fail the step.
OPEN = """!t = tensor<?x1x?x?xf32>
func.func @main(%q: !t, %k: !t) -> !t {
  %y = dtf.attention %q, %k, %k scale 1.0 : (!t, !t, !t) -> !t
  return %y : !t
}"""
feeds = ["--feed=q=[[[[1, 2]]]]", "--feed=k=[[[[1, 2, 3]]]]"]
assert_mentions(tool("dtf-run", scratch(".mlir", OPEN), *feeds, status=1).stderr, "'y'", "3]")
