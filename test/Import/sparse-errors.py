# What is wrong with a sparse or a ragged tensor is said of the node that gets it.
# RUN: %python %s

import numpy as np
from graphs import fed, node
from harness import assert_mentions, scratch, tool

TYPES = {"i": "INT64", "f": "DOUBLE", "S": "STRING"}
# A matrix of 2 by 3 with two entries, and the same with them out of order.
X = [[[0, 1], [1, 2]], [1.0, 2.0], [2, 3]]
UNORDERED = [[[1, 2], [0, 1]], *X[1:]]
VECTOR = [[[1]], [1.0], [3]]
UNION = {"set_operation": 's: "union"'}
SPLITS = {"row_partition_types": 'list { s: "ROW_SPLITS" }'}
ROW_IDS = {"row_partition_types": 'list { s: ["FIRST_DIM_SIZE", "VALUE_ROWIDS"] }'}


def fails(words: str, op: str, *inputs: object, is_open: bool = True, **attributes: str) -> None:
    """The inputs are fed. Unless they are open, the graph has their sizes."""
    feeds = {f"x{i}": np.asarray(value) for i, value in enumerate(inputs)}
    graph = node("y", op, *feeds, **attributes)
    for name, value in feeds.items():
        graph += fed(name, TYPES[value.dtype.kind], *(-1 if is_open else n for n in value.shape))
    np.savez(file := scratch(".npz"), **feeds)
    result = tool("dtf-run", scratch(".pbtxt", graph), "--fetch=y", f"--feed={file}", status=1)
    assert_mentions(result.stderr, "'y'", words)


fails("indices must have rank 2", "SparseReorder", [0, 1], *X[1:])
fails("indices and values differ in number", "SparseReorder", X[0], [1.0, 2.0, 3.0], X[2])
fails("indices and shape differ in rank: 2 and 1", "SparseReorder", *X[:2], [2], is_open=False)
fails("repeated or out of order", "SparseToDense", UNORDERED[0], X[2], X[1], 0.0)
fails("an index along axis 1 is out of range", "SparseToDense", X[0], [9, 2], X[1], 0.0)
fails("must have rank 2 at most", "SparseToDense", [X[0]], X[2], X[1], 0.0)
fails("so it must be a matrix", "SparseToDense", VECTOR[0], VECTOR[2], VECTOR[1], 0.0)
fails("a size is negative", "SparseSlice", *X, [0, 0], [1, -1])
fails("the axis is out of range", "SparseSplit", 2, *X, num_split="i: 1")
fails("cannot split into 3 parts an axis of size", "SparseSplit", 0, *X, num_split="i: 3")
fails("cannot split into 0 parts", "SparseSplit", 0, *X, num_split="i: 0")
fails("differ along another axis", "SparseConcat", X[0], X[0], X[1], X[1], X[2], [2, 4])
fails("the sparse tensors differ in shape", "SparseAdd", *X, *X[:2], [2, 4], 0.0)
fails("the sparse and the dense tensor differ", "SparseTensorDenseAdd", *X, np.ones((3, 3)))
fails("does not broadcast", "SparseDenseCwiseMul", *X, np.ones(4))
fails("has a higher rank", "SparseDenseCwiseMul", *VECTOR, np.ones((3, 3)), is_open=False)
fails("inner sizes differ", "SparseTensorDenseMatMul", *X, np.ones((4, 1)))
fails("rank is not 2", "SparseTensorDenseMatMul", *VECTOR, np.ones((3, 1)), is_open=False)
fails("a rank of 2 at least", "SparseSoftmax", *VECTOR)

SETS = [X[0], [1, 2], X[2]]
fails("sets need a rank of 2", "DenseToDenseSetOperation", [1], [1], **UNION)
fails("'both' is none of", "DenseToDenseSetOperation", [[1]], [[1]], set_operation='s: "both"')
fails("differ in the sizes before the last", "DenseToSparseSetOperation", [[1]], *SETS, **UNION)
fails("repeated or out of order", "SetSize", UNORDERED[0], *SETS[1:])
fails("sets need a rank of 2", "SetSize", [[1]], [1], [3], is_open=False)
fails("an index outside its shape", "SetSize", *SETS[:2], [2, 2])

fails("not increasing", "SparseSegmentSum", [1.0], [0, 0], [1, 0])
fails(
    "indices[1] = 2 is not in [0, 2)", "SparseSegmentSumWithNumSegments", [1.0], [0, 0], [0, 2], 2
)
fails("an index is out of range", "SparseSegmentSumGradV2", [1.0], [3], [0], 3)
fails("the number of bins is negative", "Bincount", [0], -1, [1.0], is_open=False)
fails("a value is negative", "Bincount", [-1], 2, [1.0])
fails("the weights and the values differ", "Bincount", [0], 2, [1.0, 2.0])
fails("must have rank 2 at most", "DenseBincount", [[[0]]], 2, [1.0])
fails("a range that ascends", "HistogramFixedWidth", [1.0], [2.0, 1.0], 3)
fails("a value is NaN", "HistogramFixedWidth", [np.nan], [1.0, 2.0], 3)

fails("a delta is 0", "RaggedRange", 0, 5, 0)
fails("differ in number", "RaggedRange", [0, 1], [5, 5, 5], 1)
fails("must ascend from 0 to the number", "RaggedTensorToSparse", [0, 2, 1, 2], [1.0, 2.0])
fails("must ascend from 0 to the number", "RaggedTensorToSparse", [0, 3], [1.0, 2.0])
fails("the row splits are empty", "RaggedTensorToSparse", np.int64([]), np.float64([]))
fails("needs row splits", "RaggedTensorToSparse", [1.0])
fails("an index is out of range", "RaggedGather", [0, 1], [1.0], [1])
fails("must not be a scalar", "RaggedGather", [0, 1], [1.0], 0)
fails(
    "cannot be of the kind 'VALUE_ROWIDS'",
    "RaggedTensorToTensor",
    -1,
    [1.0],
    0.0,
    [0],
    row_partition_types='list { s: "VALUE_ROWIDS" }',
)
fails("scalars or vectors", "RaggedRange", [[0]], 5, 1)
fails("1 kinds of partition for 5", "RaggedTensorToTensor", -1, [1.0], 0.0, 1, [0], **SPLITS)
fails("not increasing", "RaggedTensorToTensor", -1, [1.0, 2.0], 0.0, 2, [1, 0], **ROW_IDS)
fails(
    "1 sizes for a ragged tensor of rank 2",
    "RaggedTensorToTensor",
    *([1], [1.0], 0.0, [0, 1]),
    is_open=False,
    **SPLITS,
)

FLOATS = {"dtype": "type: DT_DOUBLE"}
fails("a rank of 2 at least", "SerializeManySparse", *VECTOR, is_open=False)
fails("the three parts of each", "DeserializeManySparse", [b"a"] * 3, **FLOATS)
fails("is not 3", "DeserializeSparse", [b"a"] * 2, is_open=False, **FLOATS)
fails("no sparse tensor to deserialize", "DeserializeSparse", np.zeros((0, 3), "S1"), **FLOATS)
fails("do not make one of ragged rank 3", "RaggedTensorFromVariant", 0, output_ragged_rank="i: 3")
fails("have too few axes", "RaggedTensorToVariant", [1.0], batched_input="b: true")
