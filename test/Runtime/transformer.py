# Attention, its gradients, and products of narrow or quantized numbers, agree with NumPy at random sizes, on every instruction set.
# RUN: %python %s

import itertools

import numpy as np
from definitions import instruction_sets
from harness import assert_mentions, run, scratch, tool
from op_lists import Program

rng = np.random.default_rng(0)


def for_each_head(x, q):
    return np.repeat(np.float64(x), q.shape[1] // x.shape[1], 1)


def weights_of(q, k, bias, is_causal):
    scores = 0.25 * q @ for_each_head(k, q).swapaxes(2, 3) + bias
    if is_causal:
        queries, keys = scores.shape[2:]
        scores = np.where(np.tri(queries, keys, keys - queries), scores, -np.inf)
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(3, keepdims=True))
        return np.nan_to_num(weights / weights.sum(3, keepdims=True))


def attend(q, k, v, bias, is_causal):
    return weights_of(q, k, bias, is_causal) @ for_each_head(v, q)


def gradients_of(q, k, v, dy, bias, is_causal):
    p = weights_of(q, k, bias, is_causal)
    dp = dy @ for_each_head(v, q).swapaxes(2, 3)
    ds = 0.25 * p * (dp - (p * dp).sum(3, keepdims=True))
    of_groups = [
        (left.swapaxes(2, 3) @ right).reshape(*x.shape[:2], -1, *x.shape[2:]).sum(2)
        for left, right, x in [(ds, q, k), (p, dy, v)]
    ]
    return [ds @ for_each_head(k, q), *of_groups]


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
    masks = bias if has_bias else 0, is_causal
    y = attend(q, k, v, *masks)
    dy = rng.standard_normal(y.shape).astype(element)
    orders = [[*map(int, rng.permutation(3)), 3] for _ in range(4)]

    def stored(x, index, orders=orders):
        return np.ascontiguousarray(x.transpose(np.argsort(orders[index])))

    text = ", ".join(f"{{{i}}} axes {order}" for i, order in enumerate(orders[:3]))
    text += " scale 0.25" + " plus {B}" * int(has_bias) + " causal" * int(is_causal) + " quiet"
    operands, biases = [stored(x, i) for i, x in enumerate((q, k, v))], [bias] * int(has_bias)
    forward = f"dtf.attention {text.replace('{B}', '{3}')} gives axes {orders[3]}"
    program.add(forward, operands + biases, stored(y, 3))
    # Those that are wanted become one op.
    operands += [stored(dy, 3), *biases]
    for i, gradient in enumerate(gradients_of(q, k, v, dy, *masks)):
        if rng.random() < 0.8:
            backward = f"of [{i}] {text.replace('{B}', '{4}')} given {{3}} axes {orders[3]}"
            program.add(f"dtf.attention_gradient {backward}", operands, stored(gradient, i))
# Two threads share one group, and one of its blocks sees no key.
q, dy, k, v = (np.float32(rng.standard_normal((1, 1, n, 24))) for n in (700, 700, 400, 400))
for i, gradient in enumerate(gradients_of(q, k, v, dy, 0, True)):
    text = f"dtf.attention_gradient of [{i}] {{}}, {{}}, {{}} scale 0.25 causal quiet given {{}}"
    program.add(text, [q, k, v, dy], gradient)
# Threads share the keys of a decoder's token, and some or all of those may be masked.
for seen, keys in [(0, 3000), (10, 3001), (2900, 4000)]:
    q, k, v = (
        np.float32(rng.standard_normal((1, n, length, 32)))
        for n, length in [(6, 1), (3, keys), (3, keys)]
    )
    bias = np.float32(np.where(np.arange(keys) < seen, 0, -np.inf)).reshape(1, 1, 1, -1)
    program.add(
        "dtf.attention {}, {}, {} scale 0.25 plus {} causal quiet",
        [q, k, v, bias],
        attend(q, k, v, bias, True),
    )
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

# Rows that are whole multiples of their units' steps lose nothing by rounding.
program = Program()
for block, rows in itertools.product((16, 32, 64, 256), (1, 2, 3, 11, 70)):
    columns, blocks = (
        rng.choice([1, 7, 70]),
        2 * rng.choice([1, 3, 9]) + int(block > 16 and rows % 2),
    )
    weights = rng.choice([0, 15, *range(16)], (columns, blocks, block))
    scales = np.float32(rng.standard_normal((columns, blocks)))
    steps = rng.integers(-127, 128, (rows, blocks * block // 32, 32))
    steps[..., 5], steps[0, 0], weights[0] = -127, 127, 15
    x = np.float32(steps * rng.choice([0, 0.5, 3], (*steps.shape[:2], 1))).reshape(rows, -1)
    program.add(
        "dtf.quantized_matmul {}, {} bits 4 scales {} rounding",
        [x, packed(weights, 4), scales],
        x @ ((weights - 8) * np.float64(scales[..., None])).reshape(columns, -1).T,
    )
program.check()

# Rounding hides no NaN, and costs other rows under a hundredth.
ROUNDED = """!x = tensor<?x64xf32>
func.func @main(%x: !x) -> tensor<?x2xf32> {
  %w = dtf.constant dense<159> : tensor<2x2x16xui8>
  %s = dtf.constant dense<1.0> : tensor<2x2xf32>
  %y = dtf.quantized_matmul %x, %w bits 4 scales %s rounding
      : (!x, tensor<2x2x16xui8>, tensor<2x2xf32>) -> tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}"""
for name, rows in itertools.product(instruction_sets(), (2, 5)):
    x = np.float32(rng.random((rows, 64)))
    x[0, 40] = np.nan
    y = run(scratch(".mlir", ROUNDED), f"--instruction-set={name}", feeds={"x": x})["y"]
    np.testing.assert_allclose(y[:, 1], x @ np.tile([7, 1], 32), rtol=0.01)

# The sums of bytes are exact, also where 16 bits would saturate.
program = Program()
for flips_a, flips_b, _ in itertools.product((0, 1), (0, 1), range(6)):
    rows, depth, columns = (
        rng.choice([1, 5, 100]),
        rng.choice([1, 7, 64, 2501]),
        rng.choice([1, 30, 130]),
    )
    text = f"dtf.widening_matmul {{}}{' transposed' * flips_a}, {{}}{' transposed' * flips_b}"
    for a, b, wide in [
        (
            np.uint8(rng.choice([255, 255, 0, 77], (rows, depth))),
            np.int8(rng.choice([127, -128, -128, 3], (depth, columns))),
            np.int32,
        ),
        (
            np.float16(rng.random((rows, depth))),
            np.float16(rng.random((depth, columns))),
            np.float32,
        ),
    ]:
        stored = [
            np.ascontiguousarray(x.T if flips else x) for x, flips in [(a, flips_a), (b, flips_b)]
        ]
        program.add(text, stored, a.astype(float) @ b, wide)
program.check()

# The third step has the constant's packed copy.
BFLOATS = """func.func @main(%a: tensor<2x?x?xf32>, %b: tensor<?x?xf32>) -> (!y, !y, !y) {
  %x = dtf.cast %a : (tensor<2x?x?xf32>) -> !x
  %w = dtf.cast %b : (tensor<?x?xf32>) -> !w
  %steady = dtf.constant dense<STEADY> : tensor<5x5xbf16>
  %plain = dtf.matmul %x, %w : (!x, !w) -> !x
  %back = dtf.matmul %plain, %w transposed : (!x, !w) -> !x
  %kept = dtf.matmul %x, %steady : (!x, tensor<5x5xbf16>) -> !x
  return %plain, %back, %kept : !y, !y, !y
}"""
a, b, steady = (np.float32(rng.integers(-1, 2, shape)) for shape in [(2, 9, 5), (5, 70), (5, 5)])
text = "!x = tensor<2x?x?xbf16>\n!y = !x\n!w = tensor<?x?xbf16>\n" + BFLOATS.replace(
    "STEADY", str(steady.tolist())
)
for name in instruction_sets():
    got = run(
        scratch(".mlir", text), f"--instruction-set={name}", "--steps=3", feeds={"a": a, "b": b}
    )
    for fetch, wanted in [("plain", a @ b), ("back", a @ b @ b.T), ("kept", a @ steady)]:
        np.testing.assert_array_equal(got[fetch], wanted, err_msg=f"{name}: {fetch}")

# Open sizes that do not fit fail the step.
OPEN = """!t = tensor<?x1x?x?xf32>
func.func @main(%q: !t, %k: !t) -> !t {
  %y = dtf.attention %q, %k, %k scale 1.0 : (!t, !t, !t) -> !t
  return %y : !t
}"""
feeds = ["--feed=q=[[[[1, 2]]]]", "--feed=k=[[[[1, 2, 3]]]]"]
assert_mentions(tool("dtf-run", scratch(".mlir", OPEN), *feeds, status=1).stderr, "'y'", "3]")
