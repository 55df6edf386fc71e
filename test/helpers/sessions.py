"""For tests of TensorFlow's own client. It works on TensorFlow 1.14's Python too."""

from unittest import TestCase

import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
tf.logging.set_verbosity(tf.logging.ERROR)


def raises(error, *words):
    return TestCase().assertRaisesRegex(error, "(?s)" + "".join(f"(?=.*{word})" for word in words))


def run_each(*scenarios):
    for scenario in scenarios:
        with tf.Graph().as_default():
            scenario()
