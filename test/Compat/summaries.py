# Summaries of images, sounds, text and tensors hold what TensorFlow's do.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../helpers:%S/../../python %tensorflow %s

import dtf
import numpy as np
import tensorflow.compat.v1 as tf
from sessions import raises

chance, feeds = np.random.RandomState(0), {}


def fed(value):
    placeholder = tf.placeholder(value.dtype, [None] * value.ndim)
    feeds[placeholder] = value
    return placeholder


for dtype in ("uint8", "float16", "float32", "float64"):
    for depth, least, limit in [(1, 0, 1), (3, -3, 2), (4, 0, 9)]:
        shape = 3, *chance.randint(2, 9, size=2), depth
        images = chance.uniform(least, 200 if dtype == "uint8" else 2, shape).astype(dtype)
        if dtype != "uint8":
            images[0, 0, 1, -1], images[1, 1, 0, 0], images[2] = np.nan, np.inf, 0
        tf.summary.image("picture", fed(images), limit)
tf.summary.audio("mono", fed(np.float32(chance.randn(4, 50))), 8000.4)
tf.summary.audio("stereo", fed(np.float32(chance.randn(2, 9, 2))), 44100, max_outputs=1)
tf.summary.text("words", tf.constant([["é", ""], ["a\0", "b"]]))
tf.summary.tensor_summary("numbers", fed(chance.randn(2, 0, 3)), summary_description="none")
tf.summary.tensor_summary("flags", fed(chance.rand(5) > 0.5))
merged = tf.summary.merge_all()
png = tf.placeholder(tf.string, [])
pixels = tf.image.decode_png(png)

own, theirs = tf.Session(dtf.Server.create_local_server().target), tf.Session()
found, wanted = (tf.Summary.FromString(each.run(merged, feeds)).value for each in (own, theirs))
assert [each.tag for each in found] == [each.tag for each in wanted]
for one, other in zip(found, wanted):
    if one.HasField("image"):
        decoded = [theirs.run(pixels, {png: x.image.encoded_image_string}) for x in (one, other)]
        np.testing.assert_array_equal(*decoded, one.tag)
        one.image.encoded_image_string = other.image.encoded_image_string
    assert one == other, (one, other)

images = tf.placeholder(tf.float32, [None] * 4)
picture = tf.summary.image("wrong", images)
for shape in [(1, 2, 2, 2), (1, 0, 2, 3)]:
    with raises(tf.errors.InvalidArgumentError, "images must be", "'wrong'"):
        own.run(picture, {images: np.ones(shape)})
with raises(tf.errors.InvalidArgumentError, "sample rate must be positive"):
    own.run(tf.summary.audio("silent", tf.ones([1, 2]), 0))
with raises(tf.errors.InvalidArgumentError, "sample rate", "known before the run"):
    own.run(tf.summary.audio("varying", tf.ones([1, 2]), tf.random.uniform([])))
with raises(tf.errors.InvalidArgumentError, "sounds must be"):
    own.run(tf.summary.audio("empty", tf.ones([1, 2, 0]), 8000))
with raises(tf.errors.InvalidArgumentError, "bad color has 1 channels"):
    grey = tf.make_tensor_proto([9], tf.uint8)
    own.run(tf.raw_ops.ImageSummary(tag="", tensor=tf.ones([1, 1, 1, 3]), bad_color=grey))
