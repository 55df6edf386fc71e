# What the ONNX front end refuses, it refuses by node and with the cause.
# RUN: %onnx %s

from harness import assert_mentions, scratch, tool
from onnx_models import write

INPUTS = "float[2, 3] x, float[n] open, int64[k] ints, bool yes, float[1, 1, 4, 4] image"


def refusal(body, functions="", inputs=INPUTS, opset=21):
    path = write(f"g ({inputs}) => (float[?] y) {{ {body} }} {functions}", opset)
    return tool("dtf-translate", "--import-onnx", path, "-o", scratch(".mlir"), status=1).stderr


# All that is missing comes in one report, also from branches and functions.
FUNCTION = '<domain: "local", opset_import: ["": 21]> Call (a) => (b) { b = Hidden(a) }'
MISSING = """[first] a = Novel(x)
  [second] b = com.microsoft.Rare(a)
  c = local.Call(b)
  y = If(yes) <then_branch = t () => (z) { [third] z = Novel(c) }, else_branch = e () => (z) { z = Neg(c) }>
  unused = Harmless(x)"""
said = refusal(MISSING, FUNCTION)
assert_mentions(said, "Novel", "first", "third", "com.microsoft.Rare", "second", "Hidden", "Call")
assert "Harmless" not in said, said

for body, message in [
    ("y = Add(x, nowhere)", "it needs 'nowhere'"),
    ("y = Neg(z) z = Neg(y)", "depends on its own output"),
    ("[a] y = Neg(x) [b] y = Abs(x)", "both 'a' and 'b' have the output 'y'"),
    ("y = Neg<novel = 1>(x)", "the attribute 'novel' of Neg is not supported"),
    ("y = Neg(x, x)", "input 1 of Neg is not supported"),
    ("y = Add(x)", "input 1 must be a tensor"),
    ("y = Concat(x, x)", "it lacks the attribute 'axis'"),
    ("y = Softmax<axis = 2>(x)", "axis 2 is out of range for rank 2"),
    ("y = ReduceSum(x, ints)", "input 1"),
    ("y = Reshape(x, ints)", "whose own length only the run can tell"),
    ("a = Constant<value_ints = [0, 0]>() y = ReduceSum(x, a)", "axis 0 is given twice"),
    ("y = MatMul(x, x)", "cannot multiply"),
    ("y = Gather(x, open)", "indices must be integers"),
    ("y = Cast<to = 8>(x)", "a cast to or from strings"),
    ("y = Cast<to = 17>(x)", "the element type FLOAT8E4M3FN is not supported"),
    ('y = DepthToSpace<blocksize = 1, mode = "odd">(image)', "the mode 'odd' is not supported"),
    ("y = DepthToSpace<blocksize = 0>(image)", "its 'blocksize' must be from 1 to"),
    ("y = MaxPool<kernel_shape = [2]>(image)", "a window with 1 axes does not fit"),
    ("y = MaxPool<kernel_shape = [2, 0]>(image)", "a window cannot have the sizes [2, 0]"),
    ("y = MaxPool<kernel_shape = [2, 2], strides = [1]>(image)", "its 'strides' must be 2 numbers"),
    ("y = Resize(image)", "it needs a scale or a size"),
    ("p = Constant<value_ints = [1]>() y = Pad(x, p)", "it has 1 pads for 2 axes"),
    ("p = Constant<value_ints = [1]>() y = Tile(x, p)", "it has 1 repeats for"),
    ("y = GatherElements(x, ints)", "differ in rank from"),
    ("y = Unique<axis = 0>(x)", "a Unique of whole slices"),
    ("y = LpNormalization<p = 3>(x)", "its p must be 1 or 2, not 3"),
    ("y = SequenceConstruct(x)", "it cannot be fetched, since it is not a tensor"),
    ("y = SequenceLength(x)", "input 0 must be a sequence"),
    ("s = SequenceEmpty() y = ConcatFromSequence<axis = 0>(s)", "nothing has been put"),
    ("s = SequenceConstruct(x, open) y = SequenceLength(s)", "a sequence with both"),
    (
        "y = If(yes) <then_branch = t () => (x, x) {}, else_branch = e () => (x) {}>",
        "its branches have 2 and 1",
    ),
    ('y = Loop("", yes) <body = b (i) => (yes, x) {}>', "its graph takes 1 inputs, but gets 2"),
]:
    assert_mentions(refusal(body), message)

assert_mentions(refusal("[layer] y = MatMul(x, x)"), "'layer'")
RECURSIVE = FUNCTION.replace("Hidden", "local.Call")
assert_mentions(refusal("y = local.Call(x)", RECURSIVE), "nest deeper than the limit of 64")
assert_mentions(refusal("y = SequenceLength(x)", inputs="seq(float[2]) x"), "it cannot be fed")
assert_mentions(refusal("y = Neg(x)", inputs="float[] x"), "only a value can tell its rank")
assert_mentions(refusal("y = Neg(x)", inputs=f"float[{2**40}, {2**40}] x"), "is too large")
assert_mentions(refusal("y = Neg(x)", inputs=f"float[{', '.join('1' * 33)}] x"), "limit of 32")
