"""Ops that move elements."""

import numpy as np
import tensorflow.compat.v1 as tf

from .drawing import ANY, INDICES, REALS, case

raw = tf.raw_ops
SUMMABLE = [*REALS, *INDICES]


@case
def rearrange(d):
    shape = d.shape(0, 4)
    x = d.tensor(shape, d.of(ANY))
    rank = len(shape)
    return [
        *d.gradients(tf.transpose(x, tf.constant(d.random.permutation(rank), d.of(INDICES)))),
        *d.gradients(tf.reverse(x, tf.constant(d.axes(rank), tf.int32))),
        *d.gradients(tf.tile(x, d.setting([d.int(0, 2) for _ in shape]))),
        tf.squeeze(tf.expand_dims(x, axis := d.axis(rank + 1)), axis),
        tf.reshape(x, d.setting(shape[::-1])),
    ]


@case
def broadcast(d):
    shape = d.shape()
    x = d.tensor(d.broadcastable(shape), d.of(ANY))
    return [
        *d.gradients(tf.broadcast_to(x, d.setting(shape))),
        tf.broadcast_dynamic_shape(tf.shape(x), tf.constant(shape, tf.int32)),
    ]


@case
def join_and_split(d):
    shape, dtype = d.shape(1), d.of(ANY)
    axis, sizes = d.axis(len(shape)), d.shape(2, 3)
    parts = [
        d.tensor([*shape[: axis % len(shape)], size, *shape[axis % len(shape) + 1 :]], dtype)
        for size in sizes
    ]
    whole = tf.concat(parts, axis)
    pieces = tf.split(whole, d.setting([-1, *sizes[1:]]), axis, len(sizes))
    stacked = tf.stack([parts[0]] * 2, new := d.axis(len(shape) + 1))
    return [*d.gradients(whole), *pieces, *tf.unstack(stacked, 2, new), *tf.split(stacked, 2, new)]


@case
def strided_slice(d):
    shape = d.shape(1, 4, empty=False)

    def entry(size):
        bounds = [d.of(None, d.int(-size - 1, size + 1)) for _ in range(2)]
        return (
            d.setting(d.int(-size, size - 1))
            if d.int(0, 3) == 0
            else slice(*bounds, d.of(1, 1, 2, -1, -3))
        )

    spec = [entry(size) for size in shape]
    if d.flag():
        spec[(first := d.int(0, len(spec))) : d.int(first, len(spec))] = [...]
    if d.flag():
        spec.insert(d.int(0, len(spec)), None)
    x = d.tensor(shape, d.of(ANY))
    begins = [d.int(0, size) for size in shape]
    sizes = [d.int(-1, size - begin) for size, begin in zip(shape, begins, strict=True)]
    return [
        *d.gradients(x[tuple(spec)]),
        *d.gradients(tf.slice(x, d.setting(begins), d.setting(sizes))),
    ]


@case
def gather(d):
    shape = d.shape(1, 4, empty=False)
    axis = d.int(0, len(shape) - 1)
    batch = d.int(0, axis)
    x = d.tensor(shape, d.of(ANY))
    indices = d.indices(shape[:batch] + d.shape(0, 2), shape[axis], tf.int32)
    return d.gradients(tf.gather(x, indices, axis=axis, batch_dims=batch))


def nd_indices(d, shape):
    depth, outer = d.int(1, len(shape)), d.shape(0, 2)
    value = np.stack([d.random.integers(0, size, outer) for size in shape[:depth]], -1)
    return d.fed(value, d.of(INDICES), is_open=False), outer + shape[depth:]


@case
def gather_nd(d):
    shape = d.shape(1, 4, empty=False)
    return d.gradients(tf.gather_nd(d.tensor(shape, d.of(ANY)), nd_indices(d, shape)[0]))


@case
def scatter_nd(d):
    shape, dtype = d.shape(1, 4, empty=False), d.of(SUMMABLE)
    indices, rows = nd_indices(d, shape)
    updates = d.tensor(rows, dtype)
    op = d.of(
        raw.TensorScatterAdd, raw.TensorScatterSub, raw.TensorScatterMax, raw.TensorScatterMin
    )
    return [
        *d.gradients(tf.scatter_nd(indices, updates, d.setting(shape, indices.dtype))),
        op(tensor=d.tensor(shape, dtype), indices=indices, updates=updates),
    ]


@case
def partition_and_stitch(d):
    outer, count = d.shape(0, 2), d.int(1, 3)
    x = d.tensor(outer + d.shape(0, 2), d.of(ANY))
    parts = d.indices(outer, count, tf.int32)
    pieces = tf.dynamic_partition(x, parts, count)
    order = d.fed(d.random.permutation(int(np.prod(outer))).reshape(outer), tf.int32)
    return [
        *pieces,
        *d.gradients(tf.dynamic_stitch(tf.dynamic_partition(order, parts, count), pieces)),
    ]


@case
def segments(d):
    shape = d.shape(1, 3, empty=False)
    ids = d.fed(np.sort(d.random.integers(0, 6, shape[0])), d.of(INDICES))
    op = d.of(tf.segment_sum, tf.segment_mean, tf.segment_max, tf.segment_min)
    return d.gradients(op(d.tensor(shape, d.of(SUMMABLE)), ids))


@case
def unsorted_segments(d):
    outer, count = d.shape(0, 2), d.int(1, 5)
    x = d.tensor(outer + d.shape(0, 2), d.of(SUMMABLE))
    op = d.of(tf.unsorted_segment_sum, tf.unsorted_segment_max, tf.unsorted_segment_min)
    y = op(x, d.indices(outer, count, least=-1), d.setting(count))
    return d.gradients(y) if op is tf.unsorted_segment_sum else y


@case
def top_k(d):
    shape = d.shape(1, 3, empty=False)
    values, indices = tf.nn.top_k(
        d.tensor(shape, d.of([*SUMMABLE, tf.uint8])), d.setting(d.int(0, shape[-1]))
    )
    scores = tf.round(d.tensor([rows := d.size(), classes := d.size(empty=False)]))
    return [
        *d.gradients(values),
        indices,
        raw.InTopKV2(
            predictions=scores,
            targets=d.indices([rows], classes + 1, tf.int32),
            k=d.setting(d.int(1, 3)),
        ),
    ]


@case
def sets(d):
    dtype = d.of([*INDICES, tf.string, tf.float32])
    x, y = (d.tensor([d.size(9)], dtype) for _ in range(2))
    x, y = (tf.round(each) for each in (x, y)) if dtype.is_floating else (x, y)
    return [
        *tf.unique_with_counts(x, d.of(INDICES)),
        *tf.setdiff1d(x, y),
        tf.where(d.tensor(d.shape(1), d.of(tf.bool, tf.int32))),
        tf.invert_permutation(d.fed(d.random.permutation(d.size()), d.of(INDICES))),
    ]


@case
def reverse_sequence(d):
    shape = d.shape(2, 4, empty=False)
    batch, time = map(int, d.random.permutation(len(shape))[:2])
    x = d.tensor(shape, d.of([*SUMMABLE, tf.bool]))
    return d.gradients(
        tf.reverse_sequence(x, d.indices([shape[batch]], shape[time] + 1), time, batch)
    )


@case
def band_part(d):
    shape, dtype = d.shape(2, 4), d.of(INDICES)
    limits = [d.setting(d.int(-1, size), dtype) for size in shape[-2:]]
    return d.gradients(tf.linalg.band_part(d.tensor(shape, d.of([*SUMMABLE, tf.bool])), *limits))


@case
def one_hot(d):
    shape, dtype = d.shape(), d.of(ANY)
    indices = d.indices(shape, 6, least=-1) if d.flag() else d.indices(shape, 6, tf.uint8)
    return raw.OneHot(
        indices=indices,
        depth=d.setting(d.size()),
        on_value=d.tensor([], dtype),
        off_value=d.tensor([], dtype),
        axis=d.int(-1, len(shape)),
    )
