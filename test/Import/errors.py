# What is wrong with a graph is said of the node where it is.
# RUN: %python %s

from graphs import fed, ints, node, strings
from harness import assert_mentions, scratch, tool

TEXT = fed("text", "STRING")


def y(op, *inputs, **attributes):
    return node("y", op, *inputs, **attributes)


def conv(**attributes):
    usual = {"strides": "list { i: [1, 1, 1, 1] }", "padding": 's: "VALID"'}
    return y("Conv2D", "image", "filter", **usual | attributes) + fed("filter", "FLOAT", 2, 2, 3, 1)


def loop(body):
    frame = 's: "loop"'
    return (
        node("enter", "Enter", "s", frame_name=frame)
        + node("goes_on", "Enter", "p", frame_name=frame)
        + node("merge", "Merge", "enter", "next")
        + node("cond", "LoopCond", "goes_on")
        + node("switch", "Switch", "merge", "cond")
        + body
        + node("next", "NextIteration", "body")
        + y("Exit", "switch")
    )


def library(body, result="a"):
    signature = 'signature { name: "f" input_arg { name: "a" } output_arg { name: "r" } }'
    returned = f'ret {{ key: "r" value: "{result}" }}' if result else ""
    return f"library {{ function {{ {signature} {body.replace('node {', 'node_def {')} {returned} }} }}"


def functions(**results):
    """Each takes `a`, and returns some of that and of its dead twin `never:0`."""
    body = node("no", "Const", value="tensor { dtype: DT_BOOL }")
    body += node("never", "Switch", "a", "no")
    text = ""
    for name, returned in results.items():
        outputs = "".join(f'output_arg {{ name: "r{i}" }} ' for i in range(len(returned)))
        text += f'function {{ signature {{ name: "{name}" input_arg {{ name: "a" }} {outputs} }} '
        text += "".join(f'ret {{ key: "r{i}" value: "{x}" }} ' for i, x in enumerate(returned))
        text += body.replace("node {", "node_def {") + "}"
    return f"library {{ {text} }}"


def vocabulary(text="one\ntwo\n", **attributes):
    table = node("table", "HashTableV2", key_dtype="type: DT_STRING", value_dtype="type: DT_INT64")
    path = strings("path", scratch(".txt", text))
    return y("InitializeTableFromTextFileV2", "table", "path", **attributes) + table + path


GIVEN = (
    "versions { producer: 27 }\n"
    + fed("x", "FLOAT", -1, 3) + fed("s", "FLOAT") + fed("p", "BOOL") + fed("q", "BOOL")
    + fed("image", "FLOAT", -1, 4, 4, 3) + fed("n", "INT32") + fed("ns", "INT32", -1) + fed("long", "INT32", 99)
    + ints("one", [1]) + ints("zero", [0]) + ints("pair", [0, 5]) + ints("triple", [1, 1, 1])
    + node("v", "VarHandleOp", dtype="type: DT_FLOAT", shape="shape {}")
    + node("by_p", "Switch", "s", "p") + node("by_q", "Switch", "x", "q") + node("x_by_p", "Switch", "x", "p")
    + node("no", "Const", value="tensor { dtype: DT_BOOL }")
)  # fmt: skip
F = 'func { name: "f" }'
G = 'func { name: "g" }'
FLOAT = "type: DT_FLOAT"
FLOATS = "list { type: DT_FLOAT }"
QUEUE = node("queue", "FIFOQueueV2", component_types=FLOATS)
ROWS = node("rows", "TensorListFromTensor", "ns", "n", element_dtype="type: DT_INT32")
NEGATED = node("body", "Neg", "switch:1")
ITEMS = node("items", "EmptyTensorList", "n", "n", element_dtype=FLOAT)

for graph, *words in [
    ("node { name: }", "line ", "column "),
    (y("Neg", "x") * 2, "two nodes are called 'y'"),
    ("", "fetch 'y'", "did you mean"),
    (y("Neg", "gone"), "node 'y'", "no node 'gone'"),
    (y("Neg", "x:first"), "not a tensor's name"),
    (y("Neg", "z:1") + node("z", "Neg", "x"), "node 'z' has no output 1"),
    (y("Odd", "z") + node("z", "Odder", "x"), "op Odd is not supported", "op Odder", "'z'"),
    (y("Neg", "z") + node("z", "Neg", "y"), "cycle"),
    (y("Neg", "x", device="/job:a/tsak:0"), "node 'y'", "/job:a/tsak:0", "^"),
    (y("Add", "x"), "node 'y'", "at least 2 inputs"),
    (y("Add", "x", "n"), "node 'y'", "element type"),
    (y("Neg", "v"), "must be a tensor"),
    (y("ReadVariableOp", "x"), "must be a variable"),
    (y("Cast", "x"), "lacks the attribute 'DstT'"),
    (y("Cast", "x", DstT="type: DT_QINT8"), "DT_QINT8 is not supported"),
    (y("Complex", "x", "x", Tout="type: DT_COMPLEX64"), "complex numbers cannot be fetched"),
    (y("Tanh", "x", T="type: DT_COMPLEX64"), "Tanh is not supported on complex numbers"),
    (y("FFT3D", "x"), "out of range for rank"),
    (y("Bitcast", "x", type="type: DT_BOOL"), "expected numbers"),
    (y("FakeQuantWithMinMaxArgs", "x", num_bits="i: 40"), "from 2 to 16 bits, not 40"),
    (y("DataFormatDimMap", "x", src_format='s: "NHW"'), "have different axes"),
    (y("Placeholder", dtype="type: DT_FLOAT"), "--feed=y=FILE.npy"),
    (y("Placeholder"), "its type is not recorded"),
    (
        y("VarHandleOp", dtype="type: DT_FLOAT", shape="shape { unknown_rank: true }"),
        "variable's rank",
    ),
    (y("NoOp"), "has no output 0"),
    (y("Identity", "v"), "pass it to --target"),
    (ints("y", [1], [1 << 40, 1 << 40]), "cannot have the shape"),
    (y("Const", value='tensor { dtype: DT_FLOAT tensor_content: "ab" }'), "2 bytes cannot hold"),
    (y("Sum", "x", "ns"), "number of axes", "decides a rank"),
    (y("Transpose", "x", "n"), "depends on data"),
    (y("Sum", "x", "pair"), "axis 5 is out of range for rank 2"),
    (y("Reshape", "x", "ns"), "decides a rank"),
    (y("Reshape", "x", "long"), "expected a shape"),
    (y("Fill", "big", "s") + ints("big", [1 << 30] * 3), "too large"),
    (y("ExpandDims", "x", "pair"), "must be one integer"),
    (y("InvertPermutation", "pair"), "[0, 5] is not a permutation"),
    (y("Tile", "x", "one"), "1 multiples"),
    (y("Pad", "x", "pair"), "2 widths"),
    (y("ConcatOffset", "zero", "one", "pair"), "differ in rank"),
    (y("InvertPermutation", "n"), "a vector"),
    (y("Split", "zero", "x"), "cannot split into 0"),
    (y("UnsortedSegmentSum", "s", "ns", "n"), "no higher rank"),
    (y("QueueSizeV2", "v"), "must be a queue"),
    (
        y("FIFOQueueV2", component_types=FLOATS, shapes="list { shape {} shape {} }"),
        "a shape for each component",
    ),
    (y("QueueEnqueueV2", "queue", "s", "s") + QUEUE, "has 1 components, but gets 2"),
    (y("QueueDequeueManyV2", "queue", "n") + QUEUE, "only a queue with shapes"),
    (y("Const", value='tensor { dtype: DT_STRING tensor_content: "\\005ab" }'), "do not fill"),
    (y("f", "x") + library(node("z", "Unique", "a"), "z:count:0"), "no output 'count:0'", "y, idx"),
    (
        y("ConditionalAccumulator", dtype="type: DT_FLOAT", shape="shape { unknown_rank: true }"),
        "rank of what it holds",
    ),
    (y("Conv2D", "x", "x"), "must have rank 4"),
    (conv(strides="list { i: 1 }"), "strides must have 4 elements"),
    (conv(strides="list { i: [2, 1, 1, 1] }"), "1 along the batch"),
    (conv(strides="list { i: [1, 0, 1, 1] }"), "strides must be from 1"),
    (conv(padding='s: "FULL"'), "SAME, VALID or EXPLICIT"),
    (conv(padding='s: "EXPLICIT"'), "8 elements"),
    (conv(data_format='s: "NCHW_VECT_C"'), "NCHW_VECT_C"),
    (conv(dilations="list { i: [1, 9, 1, 1] }"), "size 10 does not fit an image of size 4"),
    (conv(data_format='s: "NCHW"'), "cannot convolve"),
    (y("LRN", "image", depth_radius="i: -1"), "depth radius"),
    (y("ResizeBilinear", "image", "triple"), "2 elements"),
    (y("SpaceToDepth", "image"), "block size cannot be 0"),
    (y("SpaceToBatchND", "x", "pair", "pair"), "2 block sizes"),
    (y("Einsum", "x", equation='s: "ab"'), "'->'"),
    (y("Einsum", "x", equation='s: "abc->a"'), "'abc' does not fit"),
    (y("Einsum", "x", equation='s: "ab->z"'), "label 'z'"),
    (y("Einsum", "x", equation='s: "a.b->a"'), "stray"),
    (y("Einsum", "x", equation='s: "a...->a"'), "its result has none"),
    (y("GatherNd", "x", "ns"), "decides a rank"),
    (y("GatherNd", "x", "triple"), "fewer axes"),
    (y("DynamicPartition", "x", "ns"), "cannot split into 0"),
    (y("ListDiff", "x", "x"), "two vectors"),
    (y("SegmentSum", "x", "n"), "a vector of ids"),
    (y("TopKV2", "x", "pair"), "k must be a scalar"),
    (y("InTopKV2", "s", "n", "n"), "a matrix of predictions"),
    (y("ReverseSequence", "x", "ns"), "two different axes"),
    (y("Case", "n", branches="list {}"), "at least one branch"),
    (y("TensorListLength", "x"), "must be a list"),
    (y("TensorListStack", "items", "n", element_dtype=FLOAT) + ITEMS, "nothing tells the rank"),
    (
        y("TensorListStack", "b", "n", element_dtype=FLOAT)
        + ITEMS
        + node("a", "TensorListPushBack", "items", "x")
        + node("b", "TensorListPushBack", "a", "s"),
        "differ in type or rank",
    ),
    (y("TensorListGather", "rows", "n", "n", element_dtype=FLOAT) + ROWS, "but got rank 0"),
    (y("StackPopV2", "items") + ITEMS, "node 'y'"),
    (y("TensorArraySizeV3", "items") + ITEMS, "must be a tensor array"),
    (
        y("Odd", "a", "b")
        + node("a", "Odd")
        + node("b", "f", "x")
        + library(node("z", "Odder", "a"), "z:r:0"),
        "Odd is not supported; it is used by 2 nodes: 'y', 'a'",
        "1 node: 'z' in function 'f'",
    ),
    (
        y("Add", "next:0", "next:2")
        + node("next", "IteratorGetNext", "rows")
        + node("rows", "SqlDataset"),
        "tf.data",
        "--feed=next:0=FILE.npy --feed=next:2=",
    ),
    (y("ParseExampleV2", "x"), "its records must be a scalar or a vector"),
    (y("ParseExampleV2", "text", "text", "text") + TEXT, "input 2 must be strings that are known"),
    (y("ParseSingleExample", "text", sparse_keys='list { s: "a" }') + TEXT, "'sparse_types' has 0"),
    (
        y("ParseSingleExample", "text", "s", dense_keys='list { s: "a" }', dense_shapes="list {}")
        + TEXT,
        "'dense_shapes' gives no shape for feature 0",
    ),
    (y("DecodeGif", "text") + TEXT, "only JPEG and PNG images are supported"),
    (y("Unstage", dtypes="list { type: DT_FLOAT }"), "no node of the graph stages it"),
    (y("MapUnstageNoKey", "triple", dtypes="list { type: DT_FLOAT }"), "3 indices for 1 types"),
    (
        y("ReaderReadV2", "reader", "pairs")
        + node("reader", "IdentityReaderV2")
        + node("pairs", "FIFOQueueV2", component_types="list { type: [DT_STRING, DT_INT32] }"),
        "its queue must have one component",
    ),
    (y("ResourceSparseApplyAdagrad", "v", "v", "s", "s", "ns"), "must have rows"),
    (y("Range", "one", "one", "one"), "must be scalars"),
    (y("Slice", "x", "one", "one"), "1 begins"),
    (y("StridedSlice", "x", "one", "one", "zero"), "no stride of 0"),
    (y("StridedSlice", "x", "triple", "triple", "triple"), "3 indices"),
    (y("Unpack", "x", axis="i: 1", num="i: 2"), "cannot unpack 2"),
    (y("SparseSoftmaxCrossEntropyWithLogits", "s", "n"), "a matrix of logits"),
    (
        y("OptionalGetValue", "z", output_types=FLOATS) + node("z", "OptionalNone"),
        "nothing tells the rank",
    ),
    (y("Switch", "x", "s"), "must be one bool"),
    (y("Merge", "by_p:0", "by_q:1"), "node 'y'", "cannot be structured"),
    (y("Merge", "by_p:0", "x_by_p:1"), "one branch gives"),
    (y("Neg", "z:1") + node("z", "Switch", "s", "no"), "never taken"),
    (y("Exit", "s"), "well-formed loop"),
    (loop(node("body", "Add", "switch:1", "by_p")), "'body'", "different loops"),
    (loop(node("body", "Pack", "switch:1")), "a loop value changes from"),
    (y("TensorListLength", "z") + node("z", "TensorArrayV3", "n", dtype=FLOAT), "has no axis 0"),
    (y("CheckNumerics", "n"), "expected floats, but got 'i32'"),
    (y("PartitionedCall", "x", f=F), "no function 'f'"),
    (y("PartitionedCall", f=F) + library(""), "takes 1 arguments, but gets 0"),
    (y("f", "x") + library("", None), "nothing gives the result 'r'"),
    (y("f", "x") + library(node("again", "f", "a"), "again:r:0"), "recursive"),
    (y("PlaceholderV9"), "op PlaceholderV9 is not supported; it is used by 1 node"),
    (loop(NEGATED).replace('"LoopCond"', '"Identity"'), "has no LoopCond"),
    (
        loop(
            node("body", "Add", "switch:1", "z") + node("z", "Enter", "y", frame_name='s: "loop"')
        ),
        "takes in its own results",
    ),
    (
        loop(node("body", "Switch", "switch:1", "goes_on")),
        "a loop value is not computed in every turn",
    ),
    (
        loop(NEGATED + node("z", "Switch", "goes_on", "goes_on")).replace(
            node("cond", "LoopCond", "goes_on"), node("cond", "LoopCond", "z")
        ),
        "condition is not computed in every turn",
    ),
    (loop(NEGATED).replace('input: "s"', 'input: "v"'), "can carry only tensors"),
    (
        y("Switch", "p", "z") + node("z", "LoopCond", "p"),
        "follows the test of a loop that it is not in",
    ),
    (y("f", "x") + functions(f=["never:1"]), "does not always compute its results"),
    (
        y("If", "p", "x", then_branch=F, else_branch=G) + functions(f=["a"], g=["a", "a"]),
        "branches have 1 and 2 results",
    ),
    (y("While", "s", cond=F, body=G) + functions(f=["a"], g=[]), "0 results for 1 loop values"),
    (y("While", "s", cond=F, body=G) + functions(f=["a", "a"], g=["a"]), "must give one tensor"),
    (y("TensorListConcat", "rows", element_dtype=FLOAT) + ROWS, "scalars cannot be joined"),
    (y("TensorListSplit", "s", "n", "ns"), "cannot split", "by the lengths"),
    (y("UnsortedSegmentMax", "z", "zero", "n") + strings("z", "a"), "expected numbers"),
    (y("OnesLike", "z") + strings("z", "a"), "expected numbers"),
    (y("DepthwiseConv2dNative", "image", "x"), "filter must have rank 4"),
    (y("ScalarSummary", "s", "s"), "strings that are known before the run"),
    (y("HistogramSummary", "z", "s") + strings("z", "a", "b"), "one tag, but has 2"),
    (
        y("RestoreV2", "z", "z", "z", dtypes="list { type: DT_FLOAT }") + strings("z", "a"),
        "assigned to no variable or table",
    ),
    (vocabulary(vocab_size="i: 3"), "wants 3 lines, but its file has 2"),
    (vocabulary(value_index="i: 1"), "line 1 of its file has no column 1"),
    (vocabulary("one\n\ntwo\n"), ".txt has nothing on line 2"),
    (vocabulary(""), ".txt has nothing on line 1"),
    (vocabulary(), "line 1 of its file has 'one' for a number"),
]:
    error = tool(
        "dtf-translate",
        "--import-tensorflow",
        scratch(".pbtxt", GIVEN + graph),
        "--fetch=y",
        status=1,
    ).stderr
    assert_mentions(error, *words)

for graph, feeds, *words in [
    (y("FloorDiv", "n", "n"), ["n=0"], "'y'", "division by zero"),
    (y("Neg", "by_p:1"), ["s=1", "p=false"], "'y'", "its branch was not taken"),
    (
        y("SparseSoftmaxCrossEntropyWithLogits", "x", "ns"),
        ["x=[[1,2,3]]", "ns=[3]"],
        "'y'",
        "a label is out of range; it and its limit are 3 3",
    ),
    (y("Squeeze", "x"), ["x=[[1,2,3]]"], "'y'", "the rank depends on data"),
    (y("Sum", "x", "n"), ["x=[[1,2,3]]", "n=2"], "'y'", "axis is out of range", "[2] 2"),
    (y("Pow", "n", "n"), ["n=-2"], "'y'", "negative integer powers", "-2"),
    (y("GatherNd", "x", "pair"), ["x=[[1,2,3]]"], "'y'", "along axis 1", "5 3"),
    (y("TopKV2", "x", "n"), ["x=[[1,2,3]]", "n=4"], "'y'", "4 largest of 3"),
    (y("SegmentSum", "ns", "ns"), ["ns=[1,0]"], "'y'", "not increasing"),
    (y("SegmentSum", "ns", "ns"), ["ns=[-7,0]"], "'y'", "-7"),
    (y("DynamicStitch", "ns", "ns"), ["ns=[-7]"], "'y'", "-7"),
    (y("DynamicPartition", "ns", "ns", num_partitions="i: 2"), ["ns=[0,7]"], "'y'", "7 2"),
    (y("InvertPermutation", "ns"), ["ns=[0,0]"], "'y'", "duplicated"),
    (
        y("TensorListGetItem", "items", "n", "one", element_dtype=FLOAT) + ITEMS,
        ["n=4"],
        "'y'",
        "index 4 is not in [0, 0)",
    ),
    (
        y("OptionalGetValue", "z", output_types=FLOATS, output_shapes="list { shape {} }")
        + node("z", "OptionalNone"),
        [],
        "'y'",
        "the optional has no value",
    ),
    (
        y("StridedSlice", "pair", "zero", "one", "z") + node("z", "Pack", "n"),
        ["n=0"],
        "'y'",
        "a stride is 0",
    ),
    (y("ReadVariableOp", "v"), [], "'y'", "variable 'v' is not initialized"),
    (y("Neg", "s"), ["s=1", "s:0=2"], "'s:0'", "twice"),
    (y("Range", "n", "n", "n"), ["n=0"], "'y'", "delta is 0"),
    (y("BroadcastArgs", "z", "pair") + node("z", "Pack", "n"), ["n=3"], "'y'", "meet: 5 3"),
    (y("Identity", "p", "^z") + node("z", "Assert", "p", "n"), ["p=false", "n=7"], "failed: 7"),
    (y("CheckNumerics", "z") + node("z", "Log", "s"), ["s=0"], "'y'", "NaN or Inf"),
    (y("Einsum", "ns", "pair", equation='s: "a,a->"'), ["ns=[1]"], "'y'", "to sum over: 1 2"),
    (y("ResizeBilinear", "z", "pair") + ints("z", [1], [1] * 4), [], "'y'", "positive: 0 5"),
    (y("Pad", "ns", "z") + node("z", "Pack", "n", "n"), ["ns=[1]", "n=-1"], "cannot be -1"),
    (
        y("SpaceToBatchND", "x", "z", "none") + node("z", "Pack", "n") + ints("none", [0, 0]),
        ["x=[[1,2,3]]", "n=2"],
        "not a multiple of its block's: 3 2",
    ),
    (
        y("SpaceToBatchND", "x", "z", "none") + node("z", "Pack", "n") + ints("none", [0, 0]),
        ["x=[[1,2,3]]", "n=0"],
        "a block's size cannot be 0",
    ),
    (
        y("DynamicPartition", "pair", "ns", num_partitions="i: 2"),
        ["ns=[0]"],
        "differ in a size: 2 1",
    ),
    (y("UnsortedSegmentSum", "ns", "ns", "n"), ["ns=[4]", "n=2"], "'y'", "segments are 4 2"),
    (y("ReverseSequence", "x", "ns", seq_dim="i: 1"), ["x=[[1,2,3]]", "ns=[9]"], "length", "9"),
    (
        y("TensorListLength", "z") + node("z", "TensorListSplit", "pair", "n", "ns"),
        ["ns=[1]", "n=0"],
        "do not add up to the number of rows: [1] 2",
    ),
    (
        y("SparseSoftmaxCrossEntropyWithLogits", "x", "ns"),
        ["x=[[1,2,3]]", "ns=[0,0]"],
        "first dimension: 1 2",
    ),
    (y("Sum", "x", "z") + node("z", "Pack", "n", "n"), ["x=[[1,2,3]]", "n=0"], "given twice"),
    (y("ArgMax", "ns", "zero"), ["ns=[]"], "'y'", "the axis to search is empty"),
    (y("Unpack", "ns", num="i: 2"), ["ns=[1]"], "'y'", "another size: 1"),
    (y("Split", "zero", "ns", num_split="i: 2"), ["ns=[1,2,3]"], "'y'", "add up to the size 3"),
]:
    flags = [f"--feed={feed}" for feed in feeds]
    assert_mentions(
        tool("dtf-run", scratch("", GIVEN + graph), "--fetch=y", *flags, status=1).stderr, *words
    )

# What the fetch does not need may be anything, and any tensor can be fed.
graph = scratch("", GIVEN + y("Neg", "z") + node("z", "Odd", "gone", T="type: DT_INT32"))
assert tool("dtf-run", graph, "--fetch=y:0", "--feed=z=[1,2]").stdout == "y:0 = [-1, -2]\n"
# A node that records no type has that of its users, and a pipeline's end lists its own.
for source in (
    node("z", "Odd"),
    node("z", "IteratorGetNext", output_types="list { type: DT_INT32 }"),
):
    untyped = scratch(
        "", y("Neg", "z", **({"T": "type: DT_INT32"} if "Odd" in source else {})) + source
    )
    assert tool("dtf-run", untyped, "--fetch=y", "--feed=z:0=[1,2]").stdout == "y = [-1, -2]\n"
assert_mentions(tool("dtf-run", graph, status=1).stderr, "--fetch or a --target")

inside = scratch(".pbtxt", GIVEN + loop(node("body", "Neg", "switch:1")))
for role in ("fetch", "target"):
    for name in ("cond", "switch", "body", "next"):
        error = tool(
            "dtf-translate", "--import-tensorflow", inside, f"--{role}={name}", status=1
        ).stderr
        assert_mentions(error, f"'{name}'", "inside a loop")

# Only an edited file gives this op tensors, and it ignores them, even dead ones.
dead = node("z", "Switch", "s", "no") + y("ControlTrigger", "z:1", "z:1")
tool("dtf-translate", "--import-tensorflow", scratch(".pbtxt", GIVEN + dead), "--target=y")
