"""Rolls, updates of slices, scatters into variables, and bits."""

import numpy as np
import tensorflow.compat.v1 as tf

from .drawing import ANY, INDICES, INTEGERS, NUMBERS, case

raw = tf.raw_ops


@case
def roll(d):
    shape = d.shape(1)
    axes = [d.axis(len(shape)) for _ in range(d.int(1, 3))]
    x = d.tensor(shape, d.of(ANY))
    return d.gradients(tf.roll(x, d.setting([d.int(-9, 9) for _ in axes]), axes))


@case
def update_slice(d):
    shape, dtype = d.shape(1, empty=False), d.of(NUMBERS)
    where = tuple(
        d.of(slice(None), d.int(-size, size - 1), slice(d.int(0, size), None, d.of(1, 2, -1)))
        for size in shape[: d.int(1, len(shape))]
    )
    x, values = d.tensor(shape, dtype), d.tensor(np.zeros(shape)[where].shape, dtype)
    op = x[where].op
    masks = {f"{x}_mask": op.get_attr(f"{x}_mask") for x in ("begin", "end", "shrink_axis")}
    given = dict(zip(("begin", "end", "strides"), op.inputs[1:], strict=True)) | masks
    variable = tf.Variable(tf.zeros(shape, dtype), use_resource=True)
    with tf.control_dependencies([variable.assign(x)]):
        done = raw.ResourceStridedSliceAssign(ref=variable.handle, value=values, **given)
    with tf.control_dependencies([done]):
        return [raw.TensorStridedSliceUpdate(input=x, value=values, **given), variable.read_value()]


@case
def dynamic_slices(d):
    """Without XLA, TensorFlow has no kernels for them."""
    from tensorflow.compiler.tf2xla.python import xla

    shape = d.shape(1, empty=False)
    sizes = [d.of(size, d.int(1, size)) for size in shape]
    starts = np.array([d.int(-1, size) for size in shape])
    first = np.clip(starts, 0, np.subtract(shape, sizes))
    x, values = d.tensor(shape), d.tensor(sizes)
    widths = np.stack([first, np.subtract(shape, sizes) - first], 1)
    replaced = tf.where(tf.pad(tf.ones(sizes, tf.bool), widths), tf.pad(values, widths), x)
    return [
        (xla.dynamic_update_slice(x, values, d.setting(starts)), replaced),
        (xla.dynamic_slice(x, d.setting(starts), sizes), tf.slice(x, first, sizes)),
    ]


@case
def variable_scatters(d):
    shape, count = d.shape(1, empty=False), d.size(4)
    variable = tf.Variable(tf.zeros(shape), use_resource=True)
    depth = d.int(1, len(shape))
    places = d.fed(d.random.integers(0, shape[:depth], [count, depth]), d.of(INDICES), False)
    rows, values = d.indices([count], shape[0]), d.tensor([count, *shape[1:]], low=0.5)
    done = variable.assign(d.tensor(shape))
    for name in "Mul", "Div", "Max", "Min":
        with tf.control_dependencies([done]):
            done = getattr(raw, f"ResourceScatter{name}")(
                resource=variable.handle, indices=rows, updates=values
            )
    for name in "Add", "Sub", "Max", "Min", "Update":
        updates = d.tensor([count, *shape[depth:]])
        with tf.control_dependencies([done]):
            done = getattr(raw, f"ResourceScatterNd{name}")(
                ref=variable.handle, indices=places, updates=updates
            )
    with tf.control_dependencies([done]):
        return variable.read_value()


@case
def later_optimizers(d):
    shape = d.shape()
    state = [tf.Variable(tf.zeros(shape), use_resource=True) for _ in range(4)]
    var, m, v, vhat = (each.handle for each in state)
    given = {"var": var, "lr": 0.1, "grad": d.tensor(shape)}
    adam = {
        "m": m,
        "v": v,
        "beta1_power": 0.8,
        "beta1": 0.9,
        "beta2": 0.99,
        "epsilon": 1e-3,
        **given,
    }
    done = [each.assign(d.tensor(shape, low=0.1)) for each in state]
    for update in [
        lambda: raw.ResourceApplyKerasMomentum(
            accum=m, momentum=0.9, use_nesterov=d.flag(), **given
        ),
        lambda: raw.ResourceApplyAdaMax(**adam),
        lambda: raw.ResourceApplyAdamWithAmsgrad(vhat=vhat, beta2_power=0.9, **adam),
    ]:
        with tf.control_dependencies(done):
            done = [update()]
    with tf.control_dependencies(done):
        return [each.read_value() for each in state]


@case
def bitcast(d):
    types = [*INTEGERS, tf.float16, tf.float32, tf.float64]
    source, wanted = d.of(types), d.of(INTEGERS)
    x = d.fed(
        d.random.uniform(0 if source.is_unsigned else -99, 99, [*d.shape(), 8]), source, False
    )
    x = x[..., : wanted.size // source.size] if wanted.size > source.size else x
    bits = tf.bitcast(x, wanted)
    return [bits, tf.bitcast(bits, source)]


@case
def small_array_ops(d):
    shape, count = d.shape(1, empty=False), d.size(4, False)
    x, rows = d.tensor(shape), d.indices([count], shape[0], tf.int32)
    values, ids = (
        d.tensor([count, *shape[1:]]),
        d.fed(np.sort(d.random.integers(0, 3, shape[0])), tf.int32),
    )
    segments = {"data": x, "segment_ids": ids, "num_segments": 4}
    formats = dict(
        zip(("src_format", "dst_format"), d.of(("NHWC", "NCHW"), ("NCHW", "HWNC")), strict=True)
    )
    return [
        raw.LinSpace(start=d.tensor([]), stop=d.tensor([]), num=d.setting(count)),
        raw.Empty(shape=d.setting(shape), dtype=tf.int32, init=True),
        *(
            op(x=tf.raw_ops.DeepCopy(x=x), i=rows, v=values)
            for op in (raw.InplaceAdd, raw.InplaceSub)
        ),
        tf.unravel_index(d.indices([count], np.prod(shape), tf.int32), d.setting(shape)),
        raw.NthElement(input=x, n=d.setting(d.int(0, shape[-1] - 1)), reverse=d.flag()),
        *(
            # Only XLA has kernels for the second versions.
            (
                getattr(raw, f"Segment{name}V2")(**segments),
                getattr(raw, f"UnsortedSegment{name}")(**segments),
            )
            for name in ("Sum", "Prod", "Max", "Min")
        ),
        *raw.UniqueWithCountsV2(x=ids, axis=[0]),
        raw.DataFormatVecPermute(x=d.tensor([4], tf.int32), **formats),
        raw.DataFormatDimMap(x=d.indices([3], 4, least=-4), **formats),
        raw.ApproximateEqual(x=x, y=tf.round(x), tolerance=0.25),
        raw.ToBool(input=d.tensor(d.shape(0, 1), tf.int32)),
        tf.parallel_stack([tf.ensure_shape(x, shape)] * 2),
        raw.SparseMatMul(a=d.tensor([2, count]), b=d.tensor([3, count]), transpose_b=True),
    ]


@case
def ragged_fill_empty_rows(d):
    rows = d.size(5, False)
    ids = d.fed(np.sort(d.random.integers(0, rows, count := d.size(6))), tf.int64)
    filled = raw.RaggedFillEmptyRows(
        value_rowids=ids, values=d.tensor([count]), nrows=rows, default_value=d.tensor([])
    )
    slopes = raw.RaggedFillEmptyRowsGrad(reverse_index_map=filled[3], grad_values=filled[1] + 3)
    return [*filled, *slopes]
