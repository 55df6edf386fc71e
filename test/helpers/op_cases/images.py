"""Convolutions, pools, norms and resizing."""

import numpy as np
import tensorflow.compat.v1 as tf

from .drawing import ANY, INDICES, REALS, case

raw = tf.raw_ops


class Layout:
    """On a CPU, TensorFlow runs most of these ops only with the channels last."""

    def __init__(self, is_first):
        self.order = [0, 3, 1, 2] if is_first else [0, 1, 2, 3]
        self.name = "NCHW" if is_first else "NHWC"

    def of(self, numbers):
        return [numbers[axis] for axis in self.order]

    def apply(self, op, x, **attributes):
        for key in attributes.keys() & {"strides", "dilations", "ksize"}:
            attributes[key] = self.of([1, *attributes[key], 1])
        if "explicit_paddings" in attributes:
            attributes["explicit_paddings"] = sum(
                self.of([[0, 0], *attributes["explicit_paddings"], [0, 0]]), []
            )
        y = op(tf.transpose(x, self.order), data_format=self.name, **attributes)
        return tf.transpose(y, np.argsort(self.order))


def in_any_layout(d, op, x, **attributes):
    oracle = d.gradients(Layout(False).apply(op, x, **attributes))
    tested = d.gradients(Layout(True).apply(op, x, **attributes)) if d.flag() else oracle
    return list(zip(tested, oracle, strict=True))


def padding(d, most=2):
    kind = d.of("SAME", "SAME", "VALID", "EXPLICIT") if most >= 0 else d.of("SAME", "VALID")
    if kind != "EXPLICIT":
        return {"padding": kind}
    return {
        "padding": kind,
        "explicit_paddings": [[d.int(0, most), d.int(0, most)] for _ in range(2)],
    }


def image(d, least, channels, dtype, empty=True):
    return d.tensor([d.size(2, empty), *(size + d.size(3) for size in least), channels], dtype)


@case
def conv(d):
    taps, dtype = [d.int(1, 4), d.int(1, 4)], d.of([*REALS, *REALS, tf.float16, tf.int32])
    channels = d.size(d.of(4, 20), empty=False)
    kernel = d.tensor([*taps, channels, d.size(d.of(4, 20), empty=False)], dtype)
    x = image(d, taps, channels, dtype)
    strides = [d.int(1, 3), d.int(1, 3)]
    return in_any_layout(
        d,
        lambda x, **rest: raw.Conv2D(input=x, filter=kernel, **rest),
        x,
        strides=strides,
        **padding(d),
    )


def plain_convs(x, kernel, strides, dilations, groups):
    """The same in ops that have gradients on a CPU, which groups and dilation lack."""
    height, width, _, _ = kernel.shape.as_list()
    grown = kernel
    for axis, (size, dilation) in enumerate(zip((height, width), dilations, strict=True)):
        spread = np.eye((size - 1) * dilation + 1)[:, ::dilation]
        grown = tf.einsum(
            "ij,jklm->iklm" if axis == 0 else "ij,kjlm->kilm", tf.constant(spread, x.dtype), grown
        )
    parts = zip(tf.split(x, groups, 3), tf.split(grown, groups, 3), strict=True)
    return tf.concat([tf.nn.conv2d(part, own, strides, "SAME") for part, own in parts], 3)


@case
def dilated_groups(d):
    groups, inputs, dtype = d.int(1, 3), d.of(1, 1, 3, 9), d.of(REALS)
    kernel = d.tensor(
        [d.int(1, 3), d.int(1, 3), inputs, groups * d.of(1, 2, 9)], dtype, is_open=False
    )
    x = image(d, [1, 1], groups * inputs, dtype)
    strides, dilations = ([1, d.int(1, 4), d.int(1, 4), 1] for _ in range(2))
    y = raw.Conv2D(input=x, filter=kernel, strides=strides, dilations=dilations, padding="SAME")
    oracle = plain_convs(x, kernel, strides, dilations[1:3], groups)
    return list(zip(d.gradients(y), d.gradients(oracle), strict=True))


@case
def conv_block(d):
    channels, outputs = d.size(9, empty=False), d.size(9, empty=False)
    x = image(d, [1, 1], channels, tf.float32)
    if d.flag():
        y = tf.nn.conv2d(x, d.tensor([3, 3, channels, outputs], is_open=False), 1, "SAME")
    else:
        y, outputs = (
            tf.nn.depthwise_conv2d(
                x, d.tensor([3, 3, channels, 1], is_open=False), [1] * 4, "SAME"
            ),
            channels,
        )
    vectors = [d.tensor([outputs], low=0.1, is_open=False) for _ in range(4)]
    return tf.nn.relu6(tf.nn.fused_batch_norm(y, *vectors, is_training=False)[0])


@case
def constant_weights(d):
    """In a loop, since they are packed once they have been used twice."""
    channels = d.size(20, empty=False)
    kernel, matrix = (
        np.float32(d.random.normal(size=shape) / channels)
        for shape in ([3, d.int(1, 3), channels, channels], [channels] * 2)
    )

    def body(i, x):
        y = tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME", dilations=d.int(1, 2)))
        return i + 1, tf.matmul(y, matrix, transpose_b=d.flag()) + x

    x = d.tensor([*d.shape(3, 3, empty=False), channels], is_open=False)
    return tf.while_loop(lambda i, _: i < 3, body, [0, x])[1]


@case
def depthwise(d):
    taps, dtype = [d.int(1, 4), d.of(1, 2, 3, 3, 3, 4)], d.of([*REALS, tf.float16])
    channels = d.size(d.of(4, 20), empty=False)
    kernel = d.tensor([*taps, channels, d.of(1, 1, 2, 3)], dtype)
    # For an empty batch, TensorFlow leaves the filter's gradient uninitialized.
    x = image(d, [taps[0], taps[1] + d.of(0, 12)], channels, dtype, empty=False)
    return in_any_layout(
        d,
        lambda x, **rest: raw.DepthwiseConv2dNative(input=x, filter=kernel, **rest),
        x,
        strides=[d.int(1, 3)] * 2,
        **padding(d),
    )


@case
def max_pool(d):
    size = [d.int(1, 4), d.int(1, 4)]
    x = image(
        d,
        [size[0], size[1] + d.of(0, 12)],
        d.size(9, empty=False),
        d.of([*REALS, tf.float16, *INDICES, tf.uint8]),
    )
    # Rounding makes ties.
    x = x + tf.stop_gradient(tf.round(x) - x) if x.dtype in REALS and d.flag() else x
    return in_any_layout(
        d,
        lambda x, **rest: raw.MaxPool(input=x, **rest),
        x,
        ksize=size,
        strides=[d.int(1, 3), d.int(1, 3)],
        **padding(d, min(size) - 1),
    )


@case
def other_max_pools(d):
    size = [1, d.int(1, 3), d.int(1, 3), 1]
    x = image(d, [3, 3], 6, tf.float32)
    first = tf.gradients(
        tf.sin(raw.MaxPoolV2(input=x, ksize=size, strides=[1, 2, 1, 1], padding="SAME")), x
    )[0]
    depth = [1, 1, 1, d.of(2, 3)]
    return [*d.gradients(first), raw.MaxPool(input=x, ksize=depth, strides=depth, padding="VALID")]


@case
def avg_pool(d):
    size = [d.int(1, 4), d.int(1, 4)]
    x = image(
        d, [size[0], size[1] + d.of(0, 12)], d.size(9, empty=False), d.of([*REALS, tf.float16])
    )
    return in_any_layout(
        d,
        lambda x, **rest: raw.AvgPool(value=x, **rest),
        x,
        ksize=size,
        strides=[d.int(1, 3), d.int(1, 3)],
        **padding(d, -1),
    )


@case
def batch_norm(d):
    layout, channels = Layout(d.flag()), d.size(9, empty=False)
    op = d.of(raw.FusedBatchNorm, raw.FusedBatchNormV2, raw.FusedBatchNormV3)
    dtype = tf.float32 if op is raw.FusedBatchNorm else d.of(tf.float32, tf.float32, tf.float16)
    x = d.tensor(layout.of([*(d.size(3, empty=False) for _ in range(3)), channels]), dtype)
    vectors = {
        name: d.tensor([channels], low=0.1) for name in ("scale", "offset", "mean", "variance")
    }
    y, *statistics = op(
        x=x,
        **vectors,
        epsilon=d.of(1e-4, 0.1),
        exponential_avg_factor=d.of(1.0, 0.25),
        data_format=layout.name,
        is_training=d.flag(),
    )
    return [*d.gradients(y), *statistics[:2]]


@case
def bias(d):
    shape, layout = d.shape(2, 5), d.of("NHWC", "NCHW")
    x = d.tensor(shape, d.of([*REALS, tf.int32]))
    return d.gradients(
        raw.BiasAdd(
            value=x,
            bias=d.tensor([shape[1 if layout == "NCHW" else -1]], x.dtype),
            data_format=layout,
        )
    )


@case
def response_norm(d):
    x = image(d, [1, 1], d.size(6, empty=False), tf.float32)
    return d.gradients(
        tf.nn.lrn(x, d.int(0, 5), d.of(1.0, 2.0), d.of(1.0, 0.1), d.of(0.5, 0.75, 1.0, 0.3))
    )


@case
def resize(d):
    x = d.tensor(d.shape(4, 4, empty=False), d.of([*REALS, tf.int32, tf.uint8]))
    mode = d.of({}, {"align_corners": True}, {"half_pixel_centers": True})
    op = d.of(raw.ResizeBilinear, raw.ResizeNearestNeighbor)
    d.is_rough = False
    results = d.gradients(op(images=x, size=d.setting(d.shape(2, 2, empty=False)), **mode))
    # Even the gradient of an f64 image is worked out in f32.
    return [tf.cast(each, tf.float32) for each in results] if op is raw.ResizeBilinear else results


@case
def pad(d):
    shape, mode = d.shape(1, 4, empty=False), d.of("CONSTANT", "REFLECT", "SYMMETRIC")
    x = d.tensor(shape, d.of(ANY))
    widths = [[d.int(0, size - (mode == "REFLECT")) for _ in range(2)] for size in shape]
    fill = d.tensor([], x.dtype) if mode == "CONSTANT" else 0
    return d.gradients(tf.pad(x, d.setting(widths, d.of(INDICES)), mode, constant_values=fill), [x])


@case
def space_and_depth(d):
    block = d.int(2, 3)
    x = d.tensor(
        [d.size(2), block * d.size(2), block * d.size(2), block * block * d.int(1, 2)], d.of(ANY)
    )
    op = d.of(raw.SpaceToDepth, raw.DepthToSpace)
    return in_any_layout(d, lambda x, **rest: op(input=x, block_size=block, **rest), x)


@case
def space_and_batch(d):
    shape = d.shape(2, 4, empty=False)
    blocks = [d.int(1, 3) for _ in range(d.int(1, len(shape) - 1))]
    widths = [
        [before := d.int(0, 2), -(size + before) % block]
        for size, block in zip(shape[1:], blocks, strict=False)
    ]
    y = tf.space_to_batch_nd(d.tensor(shape, d.of([*REALS, tf.int32])), blocks, d.setting(widths))
    return [y, *d.gradients(tf.batch_to_space_nd(y * y, blocks, [pair[::-1] for pair in widths]))]
