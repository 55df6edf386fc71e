"""Sparse and ragged tensors, sets, segments and sparse optimizers."""

import numpy as np
import tensorflow.compat.v1 as tf

from .drawing import INDICES, REALS, Draw, case
from .numbers import call

raw = tf.raw_ops
SUMMABLE = [*REALS, *INDICES]
MOVABLE = [*SUMMABLE, tf.string]


def sparse(
    d: Draw, shape: list[int], dtype: tf.DType = tf.float32, shuffled: bool = False
) -> tf.SparseTensor:
    """Some entries, or none, or all. The dense shape is a constant or data."""
    indices = np.argwhere(d.random.random(shape) < d.of(0, 0.3, 0.3, 0.6, 1))
    if shuffled:
        d.random.shuffle(indices)
    values = d.tensor([len(indices)], dtype)
    return tf.SparseTensor(d.fed(indices, tf.int64), values, d.setting(shape, tf.int64))


def ranked(x: tf.SparseTensor, shape: list[int]) -> tf.SparseTensor:
    """For a gradient that goes through `GatherNd`, which needs the width of its indices."""
    return tf.SparseTensor(tf.ensure_shape(x.indices, [None, len(shape)]), x.values, x.dense_shape)


def parts(d: Draw, x: tf.SparseTensor, differentiates: bool = True) -> list[tf.Tensor]:
    return [x.indices, x.dense_shape, *(d.gradients(x.values) if differentiates else [x.values])]


def ragged(d: Draw, levels: int, inner: list[int], dtype: tf.DType) -> tf.RaggedTensor:
    count, nested, index = d.int(1, 4), [], d.of(INDICES)
    for _ in range(levels):
        splits = np.cumsum([0, *d.random.integers(0, 4, count)])
        nested.append(d.fed(splits, index))
        count = splits[-1]
    values = d.tensor([count, *inner], dtype, is_open=not inner)
    return tf.RaggedTensor.from_nested_row_splits(values, nested, validate=False)


@case
def sparse_reshape(d: Draw) -> list[tf.Tensor]:
    shape = d.shape(1, 3, empty=False)
    x = sparse(d, shape, d.of(MOVABLE), shuffled=True)
    new = d.of(shape, shape[::-1], [-1], [-1, shape[0]], [1, shape[-1], -1])
    indices, dense_shape = raw.SparseReshape(
        input_indices=x.indices, input_shape=x.dense_shape, new_shape=d.setting(new, tf.int64)
    )
    ordered = tf.sparse.reorder(x)
    dense = tf.sparse.to_dense(ordered, d.tensor([], x.dtype))
    return [indices, dense_shape, *parts(d, ordered), dense]


@case
def sparse_fill(d: Draw) -> list[tf.Tensor]:
    x = sparse(d, d.shape(2, 3, empty=False), d.of(MOVABLE), shuffled=d.flag())
    filled, empty = tf.sparse.fill_empty_rows(x, d.tensor([], x.dtype))
    return [*parts(d, filled), empty]


@case
def sparse_slice(d: Draw) -> list[tf.Tensor]:
    shape = d.shape(1, 3, empty=False)
    x = sparse(d, shape, d.of(MOVABLE))
    start, size = (d.setting([d.int(0, most + 1) for most in shape], tf.int64) for _ in range(2))
    axis = d.axis(len(shape))
    pieces = tf.sparse.split(sp_input=x, num_split=d.int(1, min(shape[axis], 3)), axis=axis)
    return parts(d, tf.sparse.slice(x, start, size)) + [
        part for piece in pieces for part in parts(d, piece, differentiates=False)
    ]


@case
def sparse_concat(d: Draw) -> list[tf.Tensor]:
    shape, dtype = d.shape(1, 3, empty=False), d.of(MOVABLE)
    axis, pieces = d.axis(len(shape)), []
    for _ in range(d.int(2, 3)):
        shape[axis] = d.int(1, 3)
        pieces.append(sparse(d, list(shape), dtype))
    return parts(d, tf.sparse.concat(axis, pieces), differentiates=False)


@case
def sparse_add(d: Draw) -> list[tf.Tensor]:
    shape, dtype = d.shape(1, 3, empty=False), d.of(SUMMABLE)
    a, b = sparse(d, shape, dtype), sparse(d, shape, dtype)
    return [
        *parts(d, tf.sparse.add(a, b, threshold=d.of(0, 1))),
        *parts(d, d.of(tf.sparse.maximum, tf.sparse.minimum)(a, b), differentiates=False),
        *d.gradients(tf.sparse.add(ranked(a, shape), d.tensor(shape, dtype))),
    ]


@case
def sparse_with_dense(d: Draw) -> list[tf.Tensor]:
    shape = d.shape(1, 3, empty=False)
    x = ranked(sparse(d, shape, d.of(REALS)), shape)
    dense = d.tensor(d.broadcastable(shape) or [1], x.dtype, 0.5, 2)
    op = d.of(raw.SparseDenseCwiseMul, raw.SparseDenseCwiseDiv, raw.SparseDenseCwiseAdd)
    y = op(sp_indices=x.indices, sp_values=x.values, sp_shape=x.dense_shape, dense=dense)
    return [y] if op is raw.SparseDenseCwiseAdd else d.gradients(y)


@case
def sparse_matmul(d: Draw) -> list[tf.Tensor]:
    rows, inner, columns = d.size(empty=False), d.size(empty=False), d.size(12)
    flips_a, flips_b, dtype = d.flag(), d.flag(), d.of(*REALS, tf.int32)
    a = sparse(d, [inner, rows] if flips_a else [rows, inner], dtype, shuffled=True)
    b = d.tensor([columns, inner] if flips_b else [inner, columns], dtype)
    return d.gradients(tf.sparse.sparse_dense_matmul(a, b, flips_a, flips_b))


@case
def sparse_reduce(d: Draw) -> list[tf.Tensor]:
    shape = d.shape(2, 3, empty=False)
    x = ranked(sparse(d, shape, d.of(REALS), shuffled=d.flag()), shape)
    settings = {
        "input_indices": x.indices,
        "input_values": x.values,
        "input_shape": x.dense_shape,
        "reduction_axes": d.axes(len(shape)) or [0],
        "keep_dims": d.flag(),
    }
    return [
        *d.gradients(raw.SparseReduceSum(**settings)),
        raw.SparseReduceMax(**settings),
        *d.of(raw.SparseReduceSumSparse, raw.SparseReduceMaxSparse)(**settings),
        tf.sparse.softmax(x).values,
    ]


@case
def sparse_serialize(d: Draw) -> list[tf.Tensor]:
    shape, dtype, form = d.shape(2, 3, empty=False), d.of(MOVABLE), d.of(tf.string, tf.variant)
    x, other = sparse(d, shape, dtype), sparse(d, [d.int(1, 3) for _ in shape], dtype)
    one, two = (tf.io.serialize_sparse(each, out_type=form) for each in (x, other))
    rows = tf.io.serialize_many_sparse(x, out_type=form)
    stacked = tf.stack([tf.stack([one, two]), tf.stack([two, two])])
    return [
        part
        for serialized in (one, rows, stacked)
        for part in raw.DeserializeSparse(serialized_sparse=serialized, dtype=dtype)
    ]


@case
def sets(d: Draw) -> list[tf.Tensor]:
    outer, dtype = d.shape(1, 2, empty=False), d.of(tf.int32, tf.int64, tf.uint8, tf.string)
    c = sparse(d, [*outer, d.int(1, 5)], dtype)
    a = d.tensor([*outer, d.size()], dtype) if d.flag() else sparse(d, [*outer, 4], dtype)
    b = d.tensor([*outer, d.size()], dtype) if isinstance(a, tf.Tensor) and d.flag() else c
    op = d.of(
        tf.sets.union,
        tf.sets.intersection,
        tf.sets.difference,
        lambda a, b: tf.sets.difference(a, b, aminusb=False),
    )
    return [*parts(d, op(a, b)), tf.sets.size(c)]


@case
def sparse_segments(d: Draw) -> list[tf.Tensor]:
    shape, count = d.shape(1, 3, empty=False), d.size(10, empty=False)
    x = d.tensor(shape, d.of(*REALS, tf.bfloat16))
    ids = d.fed(np.sort(d.random.integers(0, 6, count)), d.of(INDICES))
    op = d.of(tf.sparse.segment_sum, tf.sparse.segment_mean, tf.sparse.segment_sqrt_n)
    number = d.setting(d.int(6, 8)) if d.flag() else None
    y = op(x, d.indices([count], shape[0]), ids, num_segments=number, sparse_gradient=d.flag())
    return d.gradients(y)


@case
def segment_products(d: Draw) -> list[tf.Tensor]:
    shape = d.shape(1, 2, empty=False)
    x = d.tensor(shape, d.of(REALS))
    return [
        tf.segment_prod(x, d.fed(np.sort(d.random.integers(0, 6, shape[0])), d.of(INDICES))),
        tf.unsorted_segment_prod(x, d.indices(shape[:1], 4, least=-1), d.setting(4)),
    ]


@case
def sparse_lookup(d: Draw) -> list[tf.Tensor]:
    """Some ids are negative, and so are dropped, as are entries whose weight is not positive."""
    places = sparse(d, d.shape(2, 3, empty=False))
    count = len(d.feeds[places.values])
    ids = places.with_values(d.indices([count], 6, tf.int64, least=-1))
    shards = d.int(1, 2)
    tables = [d.tensor([6 // shards, 3], is_open=False) for _ in range(shards)]
    combiner, default = d.of("sum", "mean", "sqrtn"), d.of(None, 2)
    weights = d.of(None, places)
    y = tf.nn.safe_embedding_lookup_sparse(tables, ids, weights, combiner, default)
    return d.gradients(y, tables)


@case
def bins(d: Draw) -> list[tf.Tensor]:
    shape, dtype = d.shape(1, 2), d.of(SUMMABLE)
    size, is_binary = d.setting(d.int(1, 6)), d.flag()
    x = d.indices(shape, 8, tf.int32)
    weights = d.tensor(shape if d.flag() and not is_binary else [0], dtype)
    places = sparse(d, d.shape(1, 2, empty=False), dtype)
    rows = ragged(d, 1, [], dtype)
    values, items = (d.indices(d.feeds[each.values].shape, 8, tf.int32) for each in (places, rows))
    return [
        tf.histogram_fixed_width(places.values, tf.constant([-1, 2], dtype), size),
        raw.Bincount(arr=x, size=size, weights=weights),
        raw.DenseBincount(input=x, size=size, weights=weights, binary_output=is_binary),
        raw.SparseBincount(
            indices=places.indices,
            values=values,
            dense_shape=places.dense_shape,
            size=size,
            weights=places.values,
        ),
        raw.RaggedBincount(
            splits=tf.cast(rows.row_splits, tf.int64), values=items, size=size, weights=rows.values
        ),
    ]


@case
def ragged_to_dense(d: Draw) -> list[tf.Tensor]:
    levels, inner = d.int(1, 2), d.shape(0, 1, empty=False)
    x = ragged(d, levels, inner, d.of(MOVABLE))
    if d.flag():
        x = tf.RaggedTensor.from_value_rowids(x.values, x.value_rowids(), x.nrows(), validate=False)
    shape = d.of(None, [d.of(None, 1, 5) for _ in range(levels + 1)] + inner)
    dense = x.to_tensor(d.tensor([], x.dtype), shape=shape)
    return [*d.gradients(dense, [x.flat_values]), *parts(d, x.to_sparse())]


@case
def ragged_gather(d: Draw) -> list[tf.Tensor]:
    x = ragged(d, d.int(1, 2), d.shape(0, 1, empty=False), d.of(MOVABLE))
    rows = len(d.feeds[x.row_splits]) - 1
    y = tf.gather(x, d.indices(d.shape(1, 2), rows))
    dtype, count = d.of(tf.int32, tf.int64, tf.float64), d.size()
    starts, limits = (d.fed(d.random.integers(-6, 6, d.of([], [count])), dtype) for _ in range(2))
    ranges = tf.ragged.range(starts, limits, d.fed(d.random.choice([-2, 1, 3], count), dtype))
    return [*y.nested_row_splits, *d.gradients(y.flat_values), ranges.row_splits, ranges.values]


@case
def ragged_variants(d: Draw) -> list[tf.Tensor]:
    levels, is_batched = d.int(1, 3), d.flag()
    x = ragged(d, levels, [], d.of(MOVABLE))
    boxes = raw.RaggedTensorToVariant(
        rt_nested_splits=x.nested_row_splits,
        rt_dense_values=x.flat_values,
        batched_input=is_batched,
    )
    stacks = d.flag()
    splits, values = raw.RaggedTensorFromVariant(
        encoded_ragged=tf.stack([boxes, boxes]) if stacks else boxes,
        input_ragged_rank=d.of(-1, levels - is_batched),
        output_ragged_rank=levels + stacks,
        Tvalues=x.dtype,
        Tsplits=x.row_splits.dtype,
    )
    return [*splits, values]


# Each one's number of slots, and its inputs after those.
OPTIMIZERS = {
    "FtrlV2": (2, "grad indices lr l1 l2 l2_shrinkage lr_power"),
    "ProximalGradientDescent": (0, "alpha l1 l2 grad indices"),
    "ProximalAdagrad": (1, "lr l1 l2 grad indices"),
    "AdagradDA": (2, "grad indices lr l1 l2 global_step"),
    "CenteredRMSProp": (3, "lr rho momentum epsilon grad indices"),
}


@case
def regularized_optimizers(d: Draw) -> list[tf.Tensor]:
    shape, count, dtype, results = d.shape(1, 2, empty=False), d.size(), d.of(REALS), []
    for name, (slots, settings) in OPTIMIZERS.items():
        is_sparse = d.flag()
        given = {
            "grad": d.tensor([count, *shape[1:]] if is_sparse else shape, dtype),
            "indices": d.indices([count], shape[0]),
            "lr_power": tf.constant(d.of(-0.5, -0.3), dtype),
            "global_step": d.setting(d.int(1, 3), tf.int64),
        }
        handles = [
            raw.VarHandleOp(dtype=dtype, shape=shape, shared_name=f"{name}{i}")
            for i in range(1 + slots)
        ]
        inputs = [
            given[x] if x in given else d.tensor([], dtype, 0.1, 0.9)
            for x in settings.split()
            if is_sparse or x != "indices"
        ]
        # A mean square must stay above the square of its mean.
        starts = [
            d.tensor(shape, dtype, *((5, 6) if i == 2 else (0.1, 2))) for i in range(1 + slots)
        ]
        op = getattr(raw, f"Resource{'Sparse' * is_sparse}Apply{name}")
        options = {"multiply_linear_by_lr": d.flag()} if name == "FtrlV2" else {}
        assigned = [
            raw.AssignVariableOp(resource=x, value=start)
            for x, start in zip(handles, starts, strict=True)
        ]
        with tf.control_dependencies(assigned):
            step = call(op, *handles, *inputs, **options)
        with tf.control_dependencies([step]):
            results += [raw.ReadVariableOp(resource=x, dtype=dtype) for x in handles]
    return results
