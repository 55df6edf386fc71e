# Open sizes, control flow, sequences and functions give what ONNX Runtime does.
# RUN: %onnx %s

import re

import numpy as np
from harness import Cluster, assert_mentions, scratch, tool
from onnx_models import CARRY, Decoder, agree, normal, write


def ops_after(path, *passes):
    tool("dtf-translate", "--import-onnx", path, "-o", text := scratch(".mlir"))
    return re.findall(r"= dtf\.(\w+)", tool("dtf-opt", text, *passes).stdout)


# One bundle serves every size, and the arithmetic on shapes is gone.
HEADS = write("""g (float[batch, length, 12] x, float[batch, length] scale) => (float[?, ?, 3, 4] y) {
  shape = Shape(x)
  other = Shape(scale)
  zero = Constant<value = int64 {0}>()
  one = Constant<value = int64 {1}>()
  first = Constant<value_ints = [0]>()
  batch = Gather(shape, zero)
  length = Gather(other, one)
  batches = Unsqueeze(batch, first)
  lengths = Unsqueeze(length, first)
  rest = Constant<value_ints = [-1, 4]>()
  sizes = Concat<axis = 0>(batches, lengths, rest)
  y = Reshape(x, sizes)
}""")
assert set(ops_after(HEADS, "--canonicalize")) <= {"dim", "reshape"}
tool("dtf-compile", HEADS, "-o", bundle := scratch(".dtfb"))
agree(HEADS, *({"x": normal(*n, 12), "scale": normal(*n)} for n in [(1, 1), (2, 5)]))

# Channels come first, but only the input and the output are transposed.
CONVOLUTIONS = write(
    """g (float[n, 3, h, w] x) => (float[n, 16, ?, ?] y) {
      a = Conv<pads = [1, 1, 1, 1]>(x, first, bias)
      b = BatchNormalization(a, bias, bias, bias, spread)
      c = Relu(b)
      d = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(c)
      e = Conv<group = 8, auto_pad = "SAME_UPPER">(d, depthwise)
      f = Add(d, e)
      g = Concat<axis = 1>(f, d)
      y = Conv(g, last)
    }""",
    first=normal(8, 3, 3, 3),
    bias=normal(8),
    spread=1 + normal(8) ** 2,
    depthwise=normal(8, 1, 3, 3),
    last=normal(16, 16, 1, 1),
)
agree(CONVOLUTIONS, {"x": normal(1, 3, 9, 12)}, {"x": normal(2, 3, 4, 7)})
ops = ops_after(CONVOLUTIONS, "--dtf-partition-pipeline")
# Those of the filters are done once.
assert " ".join(ops).replace("constant transpose", "").count("transpose") == 2, ops

LOOP = write("""g (int64 turns, float[n] x, float limit) => (float[n] last, float[?, n] all, float[?] joined) {
  yes = Constant<value = bool {1}>()
  none = SequenceEmpty()
  begun = SequenceInsert(none, x)
  last, items, all = Loop(turns, yes, x, begun) <body = b (int64 i, bool goes, float[n] now, seq(float[?]) list)
      => (bool again, float[n] next, seq(float[?]) longer, float[n] each) {
    most = ReduceMax<keepdims = 0>(now)
    again = Less(most, limit)
    next = If(again) <then_branch = t () => (float[n] sum) { sum = Add(now, x) },
                      else_branch = e () => (float[n] less) { less = Neg(now) }>
    twice = Concat<axis = 0>(next, now)
    longer = SequenceInsert(list, twice)
    each = Mul(now, now)
  }>
  joined = ConcatFromSequence<axis = 0>(items)
}""")
for turns, limit in [(1, 9), (5, 100), (50, 9)]:
    agree(LOOP, {"turns": np.array(turns), "x": np.float32([1, 2]), "limit": np.array(limit, "f")})

# A merged decoder's branches name their outputs as the If does, and its first cache is a dummy.
MERGED = write("""g (bool first, float[n] x, float[n] past) => (float[?] y) {
  y = If(first) <then_branch = t () => (float[?] y) { y = Neg(x) },
                 else_branch = e () => (float[?] y) { y = Concat<axis = 0>(past, x) }>
}""")
agree(MERGED, *({"first": np.array(n == 0), "x": normal(2), "past": normal(n)} for n in (0, 2)))

GROWING = write("""g (int64 turns, float[1] x) => (float[?] y) {
  y = Loop(turns, "", x) <body = b (int64 i, bool goes, float[?] now) => (bool again, float[?] next) {
    again = Identity(goes)
    next = Concat<axis = 0>(now, now)
  }>
}""")
agree(GROWING, *({"turns": np.array(turns), "x": normal(1)} for turns in (0, 3)))

SCAN = write("""g (float[n] start, float[n, t] xs) => (float[n] sum, float[t, n] sums) {
  sum, sums = Scan(start, xs) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
      body = b (float[n] before, float[n] x) => (float[n] after, float[n] shown) {
    after = Add(before, x)
    shown = Tanh(after)
  }>
}""")
agree(SCAN, {"start": normal(3), "xs": normal(3, 5)})

FUNCTIONS = write("""g (float[n] x) => (float[n] y) {
  [outer] a = local.Twice<slope = 0.5>(x)
  y = local.Bend(a)
}
<domain: "local", opset_import: ["": 18, "local": 1]> Twice <slope> (a) => (c) {
  [inner] b = local.Bend<alpha: float = @slope>(a)
  c = Add(b, b)
}
<domain: "local", opset_import: ["": 18]> Bend <alpha: float = 0.25> (a) => (b) {
  b = LeakyRelu<alpha: float = @alpha>(a)
}""")
agree(FUNCTIONS, {"x": np.float32([-4, 4])})
assert_mentions(
    tool("dtf-run", FUNCTIONS, "--log-device-placement", "--feed=x=[1]").stderr, "outer/inner"
)

# A token's work has no copy of the past in it, and rules and reports know the model's layers.
decoder, cluster = Decoder(), f"--cluster={Cluster(worker=2).file}"
ops = ops_after(decoder.path, f"--dtf-partition-pipeline=carry={CARRY}")
assert (ops.count("attention"), ops.count("extend"), ops.count("concat")) == (2, 4, 0), ops
rules = scratch(".txt", 'name "/layers.1/*" on /task:1\n')
flags = [cluster, f"--carry={CARRY}", f"--placement-rules={rules}", "--explain"]
said = tool("dtf-compile", decoder.path, *flags, f"--plan={(picture := scratch('.dot'))}").stdout
assert_mentions(said, "layers.0", "layers.1")
with open(picture) as file:
    assert_mentions(file.read(), "layers.0/attention", "layers.1/mlp")


def predicted_mebibytes(past):
    flags = [f"--carry={CARRY}", f"--open-size=past={past}", "--open-size=batch=2", "--explain"]
    return float(
        re.findall(r"([\d.]+) MiB +none", tool("dtf-compile", decoder.path, *flags).stdout)[0]
    )


# The planner counts the cache at the length that it is told.
cache = 2 * 8192 * len(decoder.caches) * decoder.WIDTH * 4 / 2**20
assert cache <= predicted_mebibytes(8192) - predicted_mebibytes(1) <= 2 * cache

# It says why it leaves the layers whole.
said = tool("dtf-compile", decoder.path, cluster, "--auto-place=latency", "--explain").stdout
assert_mentions(said, "no layer is split", "their sums would take")
