"""Diagonals, boxes and volumes."""

import numpy as np
import tensorflow.compat.v1 as tf

from .drawing import ANY, REALS, case

raw = tf.raw_ops


@case
def diagonals(d):
    batch, rows, columns, dtype = d.shape(0, 2), d.int(1, 5), d.int(1, 5), d.of(ANY[:-1])
    x, padding = d.tensor([*batch, rows, columns], dtype), d.fed(d.int(0, 9), dtype)
    low, high = sorted(d.int(1 - rows, columns - 1) for _ in range(2))
    version, length = d.of("V2", "V3"), min(rows + min(high, 0), columns - max(low, 0))
    settings = {"k": d.of(low, [low]) if low == high else [low, high]}
    if version == "V3":
        settings["align"] = d.of("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT")
    part = getattr(raw, "MatrixDiagPart" + version)(input=x, padding_value=padding, **settings)
    # TensorFlow infers wrong shapes from an open length, and for a band in an open matrix.
    part = tf.ensure_shape(part, [None] * (part.shape.rank - 1) + [length])
    num_rows, num_cols = d.of((rows, columns), (rows, -1), (-1, columns), (-1, -1))
    spread = getattr(raw, "MatrixDiag" + version)(
        diagonal=part, num_rows=num_rows, num_cols=num_cols, padding_value=padding, **settings
    )
    other = d.tensor([*batch, rows, columns], dtype, is_open=low == high)
    main = raw.MatrixDiagPart(input=x)
    return [
        part,
        spread,
        getattr(raw, "MatrixSetDiag" + version)(input=other, diagonal=part, **settings),
        raw.MatrixDiag(diagonal=main),
        *d.gradients(raw.MatrixSetDiag(input=other, diagonal=main), [x, other]),
    ]


@case
def suppression(d):
    count = d.size(10)
    given = {
        "boxes": d.fed(d.random.integers(0, 5, [count, 4]), tf.float32),
        "scores": d.fed(d.random.integers(0, 9, count) / 8, tf.float32),
        "max_output_size": d.setting(d.int(0, 12)),
        "iou_threshold": d.of(0.0, 0.25, 0.5, 1.0),
    }
    later = {**given, "score_threshold": d.of(-np.inf, 0.0, 0.25)}
    return [
        raw.NonMaxSuppressionV2(**given),
        raw.NonMaxSuppressionV3(**later),
        *raw.NonMaxSuppressionV4(**later, pad_to_max_output_size=d.flag()),
        *raw.NonMaxSuppressionV5(
            **later, soft_nms_sigma=d.of(0.0, 0.3), pad_to_max_output_size=d.flag()
        ),
    ]


@case
def crops(d):
    shape, count = d.shape(4, 4, empty=False), d.size()
    image = d.tensor(shape, d.of(tf.float32, tf.float32, tf.uint8))
    corners = [0, 1, 1, *d.random.uniform(-0.2, 1.2, 5)]
    return d.gradients(
        raw.CropAndResize(
            image=image,
            boxes=d.fed(d.random.choice(corners, [count, 4]), tf.float32),
            box_ind=d.indices([count], shape[0], tf.int32),
            crop_size=d.setting([d.int(1, 4), d.int(1, 4)]),
            method=d.of("bilinear", "bilinear", "nearest"),
            extrapolation_value=d.of(0, -1.5),
        )
    )


def volume_case(d, op, dtype, window, channels, **settings):
    """On a CPU, TensorFlow runs these ops only with the channels last."""
    x = d.tensor([d.int(1, 2), *(size + d.int(0, 3) for size in window), channels], dtype)
    settings["strides"] = [d.int(1, 3) for _ in window]
    padding = d.of("SAME", "VALID")
    last = {key: [1, *value, 1] for key, value in settings.items()}
    oracle = d.gradients(op(x, padding=padding, **last))
    if d.flag():
        return oracle
    first = {key: [1, 1, *value] for key, value in settings.items()}
    y = op(tf.transpose(x, [0, 4, 1, 2, 3]), padding=padding, data_format="NCDHW", **first)
    return list(zip(d.gradients(tf.transpose(y, [0, 2, 3, 4, 1])), oracle, strict=True))


@case
def conv_3d(d):
    taps, channels, dtype = [d.int(1, 3) for _ in range(3)], d.int(1, 4), d.of(REALS)
    kernel = d.tensor([*taps, channels, d.int(1, 4)], dtype)
    return volume_case(
        d, lambda x, **rest: raw.Conv3D(input=x, filter=kernel, **rest), dtype, taps, channels
    )


@case
def pool_3d(d):
    op, window = d.of(raw.MaxPool3D, raw.AvgPool3D), [d.int(1, 3) for _ in range(3)]
    return volume_case(
        d, lambda x, **rest: op(input=x, **rest), tf.float32, window, d.int(1, 3), ksize=window
    )


@case
def dilated_conv_3d(d):
    """On a CPU, TensorFlow has no dilation, so its filter is spread out with zeros."""
    taps, rates = ([d.int(1, 3) for _ in range(3)] for _ in range(2))
    spread = kernel = d.tensor([*taps, 2, 2])
    for axis, (size, rate) in enumerate(zip(taps, rates, strict=True)):
        places = np.arange((size - 1) * rate + 1)
        is_tap = np.float32(places % rate == 0).reshape([-1] + [1] * (4 - axis))
        spread = tf.gather(spread, places // rate, axis=axis) * is_tap
    x = d.tensor([1, 7, 7, 8, 2])
    settings = {"input": x, "strides": [1] * 5, "padding": d.of("SAME", "VALID")}
    tested = d.gradients(raw.Conv3D(filter=kernel, dilations=[1, *rates, 1], **settings))
    return list(zip(tested, d.gradients(raw.Conv3D(filter=spread, **settings)), strict=True))


@case
def max_pool_3d_twice(d):
    settings = {"ksize": [1, 2, 3, 2, 1], "strides": [1, d.int(1, 2), 2, 1, 1]}
    settings["padding"] = d.of("SAME", "VALID")
    x, change = (d.fed(d.random.permutation(240).reshape(2, 3, 5, 4, 2), tf.float32) for _ in "ab")
    y = raw.MaxPool3D(input=x, **settings)
    return raw.MaxPool3DGradGrad(orig_input=x, orig_output=y, grad=change, **settings)
