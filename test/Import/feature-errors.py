# What is wrong with an op on strings, classes, diagonals, boxes or volumes is said of its node.
# RUN: %python %s

from graphs import fed, ints, node, strings
from harness import assert_mentions, scratch, tool


def y(op: str, *inputs: str, **attributes: str) -> str:
    return node("y", op, *inputs, **attributes)


def scalar(name: str, dtype: str, value: str) -> str:
    return node(name, "Const", value=f"tensor {{ dtype: DT_{dtype} {value} }}")


def unigrams(**attributes: str) -> str:
    usual = {"num_true": "i: 1", "num_sampled": "i: 1", "range_max": "i: 2"}
    return y("FixedUnigramCandidateSampler", "classes", **usual | attributes)


def cross(op: str, *settings: str) -> str:
    return y(
        op, "classes", *settings, sparse_types="list {}", dense_types="list { type: DT_INT64 }"
    )


def conv(kernel: str = "kernel", **attributes: str) -> str:
    usual = {"strides": "list { i: [1, 1, 1, 1, 1] }", "padding": 's: "VALID"'}
    return y("Conv3D", "volume", kernel, **usual | attributes)


def crop(size: str = "pair", boxes: str = "x", **attributes: str) -> str:
    return y("CropAndResize", "image", boxes, "ns", size, **attributes)


GIVEN = (
    "versions { producer: 27 }\n"
    + fed("x", "FLOAT", -1, -1) + fed("ns", "INT32", -1) + fed("ms", "INT32", -1) + fed("n", "INT32")
    + fed("text", "STRING") + fed("classes", "INT64", -1, -1) + fed("row", "FLOAT", -1)
    + fed("image", "FLOAT", 1, 1, 1, 1) + fed("volume", "FLOAT", 1, -1, 1, 1, -1)
    + fed("kernel", "FLOAT", 3, 1, 1, 1, 1)
    + strings("words", "a", "b") + ints("one", [1]) + ints("pair", [1, 1]) + ints("falling", [1, 0])
    + ints("band", [0, 1]) + ints("flat", [0, 1]) + scalar("zero", "FLOAT", "float_val: 0")
    + scalar("md5", "STRING", 'string_val: "md5"') + scalar("free", "INT32", "int_val: -1")
    + scalar("no", "BOOL", "")
)  # fmt: skip
TWO = "list { f: [1, 2] }"
UTF8 = 's: "UTF-8"'

for graph, message in [
    (y("StringLength", "words", unit='s: "WORD"'), "must be BYTE or UTF8_CHAR, not 'WORD'"),
    (y("StringLower", "words", encoding='s: "latin"'), "must be 'utf-8' or empty, not 'latin'"),
    (y("StringSplit", "text", "text"), "input 0 must have rank 1"),
    (y("ReduceJoin", "words", "twice") + ints("twice", [0, -1]), "names axis -1 twice"),
    (y("UnicodeDecode", "words", input_encoding='s: "UTF-16"'), "'UTF-16' is not supported"),
    (y("UnicodeDecode", "words", input_encoding=UTF8, errors='s: "x"'), "or 'ignore', not 'x'"),
    (y("StringToHashBucketFast", "words"), "at least one bucket"),
    (y("Fingerprint", "words", "md5"), "must be 'farmhash64', not 'md5'"),
    (y("Fingerprint", "text", "md5"), "input 0 must have at least rank 1"),
    (cross("SparseCrossV2", "text"), "input 1 must be a string that is known before the run"),
    (cross("SparseCrossHashed", "one", "no", "one"), "salt must have 2 elements, not 1"),
    (y("Bucketize", "x", boundaries="list { f: [2, 1] }"), "must be sorted, but are [2, 1]"),
    (unigrams(), "either a vocab_file or unigrams"),
    (unigrams(unigrams=TWO, shard="i: 1"), "there is no shard 1 among 1"),
    (unigrams(unigrams=TWO, num_reserved_ids="i: 1"), "its range is 2, but it has 3 weights"),
    (unigrams(unigrams=TWO, num_reserved_ids=f"i: {2**40}"), "reserved ids are not supported"),
    (unigrams(unigrams=TWO, num_sampled="i: 0"), "cannot draw 0 candidates"),
    (unigrams(vocab_file=f's: "{scratch(".txt", "a,3" + chr(10) + "b,many")}"'), "has 'many' for"),
    (y("MatrixDiagPartV3", "x", "falling", "zero"), "the lowest and the highest, but is [1, 0]"),
    (crop(method='s: "cubic"'), "must be 'bilinear' or 'nearest', not 'cubic'"),
    (crop("one"), "input 3 must have 2 elements, not 1"),
    (conv(strides="list { i: 1 }"), "strides must have 5 elements, not 1"),
    (conv(strides="list { i: [2, 1, 1, 1, 1] }"), "must be 1 along the batch and the channels"),
    (conv(padding='s: "FULL"'), "must be SAME or VALID, not 'FULL'"),
    (conv("x"), "filter must have rank 5, not 2"),
]:
    path = scratch(".pbtxt", GIVEN + graph)
    error = tool("dtf-translate", "--import-tensorflow", path, "--fetch=y", status=1).stderr
    assert_mentions(error, "'y'", message)

IMAGE, KERNEL = "image=[[[[1]]]]", "kernel=[[[[[1]]]],[[[[1]]]],[[[[1]]]]]"
for graph, feeds, message in [
    (y("Substr", "words", "ns", "ms"), ["ns=[0]", "ms=[1,1]"], "the lengths differ in size"),
    (y("UnsortedSegmentJoin", "words", "ns", "n"), ["ns=[0]", "n=1"], "segment"),
    (y("Multinomial", "x", "n"), ["x=[[1]]", "n=-1"], "cannot draw this many samples"),
    (unigrams(unigrams=TWO), ["classes=[[0,1]]"], "the true classes and num_true differ"),
    (y("MatrixDiagPartV3", "x", "one", "zero"), ["x=[[1]]"], "no diagonal 1 in a matrix of"),
    (y("MatrixDiagV3", "row", "one", "n", "n", "zero"), ["row=[1]", "n=5"], "do not fit these"),
    (y("MatrixDiagV3", "x", "band", "free", "free", "zero"), ["x=[[1],[2],[3]]"], "k names 2"),
    (y("MatrixSetDiag", "x", "row"), ["x=[[1]]", "row=[1,2]"], "from what the matrices need"),
    (crop(), [IMAGE, "x=[[0,0,1,1,1]]", "ns=[0]"], "each box needs 4 numbers and an index"),
    (crop(boxes="y/x") + node("y/x", "Log", "x"), [IMAGE, "x=[[0,1,1,1]]", "ns=[0]"], "not finite"),
    (crop("flat"), [IMAGE, "x=[[0,0,1,1]]", "ns=[0]"], "the size of a crop must be positive"),
    (conv(), [KERNEL, "volume=[[[[[1]]]]]"], "does not fit a volume"),
]:
    flags = [f"--feed={feed}" for feed in feeds]
    error = tool("dtf-run", scratch(".pbtxt", GIVEN + graph), "--fetch=y", *flags, status=1).stderr
    assert_mentions(error, "'y'", message)
