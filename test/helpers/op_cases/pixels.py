"""Colours, resampling, patches and boxes."""

import numpy as np
import tensorflow.compat.v1 as tf

from .drawing import case

raw = tf.raw_ops


def pictures(d, channels=None, dtype=tf.float32):
    shape = [d.size(2, False), d.int(2, 9), d.int(2, 9), channels or d.size(3, False)]
    return d.tensor(shape, dtype, 0.1, 1 if dtype.is_floating else 80)


@case
def colours(d):
    x = pictures(d, 3)
    amount = d.setting(d.random.uniform(0, 1), tf.float32)
    return [
        raw.RGBToHSV(images=x) + 1,
        raw.HSVToRGB(images=x),
        raw.AdjustHue(images=x, delta=2 * amount - 1),
        raw.AdjustSaturation(images=x, scale=3 * amount) + 1,
        raw.AdjustContrastv2(images=x, contrast_factor=2 * amount) + 1,
    ]


@case
def smooth_resizes(d):
    x, size = pictures(d), d.setting([d.int(1, 14), d.int(1, 14)])
    aligned = d.flag()
    cubic = raw.ResizeBicubic(
        images=x, size=size, align_corners=aligned, half_pixel_centers=not aligned and d.flag()
    )
    filtered = raw.ScaleAndTranslate(
        images=x, size=size, antialias=d.flag(),
        scale=d.fed(d.random.uniform(0.3, 2.5, 2), tf.float32, False),
        translation=d.fed(d.random.uniform(-2, 2, 2), tf.float32, False),
        kernel_type=d.of("lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"),
    )  # fmt: skip
    found = [*d.gradients(cubic, [x]), *d.gradients(filtered, [x])]
    return [
        each + 9 for each in (*found, raw.ResizeArea(images=x, size=size, align_corners=aligned))
    ]


@case
def projection(d):
    x = pictures(d, dtype=d.of(tf.float32, tf.float32, tf.uint8))
    count = d.of(1, d.feeds[x].shape[0])
    spread = np.array([1, 1, 20, 1, 1, 20, 0.02, 0.02])
    return raw.ImageProjectiveTransformV3(
        images=x,
        transforms=d.fed(d.random.uniform(-1, 1, [count, 8]) * spread * d.of(1, 0.2), tf.float32),
        output_shape=d.setting([d.int(1, 9), d.int(1, 9)]),
        fill_value=2.0,
        interpolation=d.of("NEAREST", "BILINEAR") if x.dtype.is_floating else "NEAREST",
        fill_mode=d.of("CONSTANT", "REFLECT", "WRAP", "NEAREST"),
    )


@case
def patches(d):
    x = d.tensor([d.size(2, False), d.int(5, 9), d.int(5, 9), d.size(3, False)])
    sizes, strides, rates = ([1, d.int(1, most), d.int(1, most), 1] for most in (3, 3, 2))
    padding = d.of("SAME", "VALID")
    largest, places = tf.nn.max_pool_with_argmax(
        x, sizes, strides, padding, include_batch_in_index=d.flag()
    )
    return [
        tf.image.extract_patches(x, sizes, strides, rates, padding),
        places,
        *d.gradients(largest),
    ]


@case
def combined_suppression(d):
    images, count, classes = d.size(2, False), d.size(9, False), d.size(3, False)
    boxes = d.fed(d.random.uniform(-0.2, 1.2, [images, count, d.of(1, classes), 4]), tf.float32)
    scores = d.fed(d.random.uniform(0, 1, [images, count, classes]), tf.float32)
    return list(
        tf.image.combined_non_max_suppression(
            boxes,
            scores,
            d.setting(d.int(1, 5)),
            d.setting(d.int(1, 12)),
            0.3,
            0.2,
            d.flag(),
            d.flag(),
        )
    )
