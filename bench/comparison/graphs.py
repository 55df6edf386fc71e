"""Workloads as TensorFlow graphs, which TensorFlow and dtf both run."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, cast

import numpy as np
import tensorflow.compat.v1 as tf

from .ops import Array, Ops, Parameter, Workload

OPTIMIZERS: dict[str, Callable[[float], Any]] = {
    "sgd": tf.train.GradientDescentOptimizer,
    "momentum": lambda rate: tf.train.MomentumOptimizer(rate, 0.9),
    "adam": tf.train.AdamOptimizer,
}


class GraphOps(Ops):
    def __init__(self, has_ps: bool) -> None:
        self.has_ps = has_ps
        self.parameters: dict[str, Array] = {}
        self.tanh, self.sigmoid, self.reshape = tf.tanh, tf.sigmoid, tf.reshape
        self.relu, self.softmax, self.add_bias = tf.nn.relu, tf.nn.softmax, tf.nn.bias_add
        self.matmul, self.transpose = tf.matmul, tf.transpose

    def device(self, name: str) -> AbstractContextManager[Any]:
        return cast(AbstractContextManager[Any], tf.device(name))

    def parameter(self, wanted: Parameter) -> Array:
        name = f"{wanted.role}_{len(self.parameters)}"
        with tf.device("/job:ps/task:0" if self.has_ps and wanted.role == "weights" else ""):
            self.parameters[name] = self.create(wanted, name)
            return tf.identity(self.parameters[name])

    def create(self, wanted: Parameter, name: str) -> Array:
        if wanted.role == "frozen":
            drawn = np.random.default_rng(0).normal(wanted.mean, wanted.spread, wanted.shape)
            return tf.constant(drawn, tf.float32)
        if wanted.classes:
            value = tf.random_uniform(wanted.shape, 0, wanted.classes, tf.int64)
        else:
            value = tf.random_normal(wanted.shape, wanted.mean, wanted.spread)
        return tf.Variable(value, trainable=wanted.role == "weights", name=name)

    def random(self, *shape: int) -> Array:
        return tf.random_normal(shape)

    def layer_norm(self, x: Array, scale: Array) -> Array:
        mean, variance = tf.nn.moments(x, [-1], keep_dims=True)
        return (x - mean) * tf.rsqrt(variance + 1e-5) * scale

    def gelu(self, x: Array) -> Array:
        return 0.5 * x * (1.0 + tf.math.erf(x * 0.70710678))

    def attend(self, q: Array, k: Array, v: Array, divisor: float) -> Array:
        return tf.matmul(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / divisor), v)

    def convolve(self, x: Array, kernel: Array, stride: int, groups: int) -> Array:
        strides = [1, stride, stride, 1]
        if groups == 1:
            return tf.nn.conv2d(x, kernel, strides, "SAME")
        return tf.nn.depthwise_conv2d(x, tf.transpose(kernel, (0, 1, 3, 2)), strides, "SAME")

    def halve_by_max(self, x: Array) -> Array:
        return tf.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "VALID")

    def flatten(self, x: Array, width: int) -> Array:
        return tf.reshape(x, (-1, width))

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
        return tf.reduce_mean(losses)


def build(workload: Workload, ops: GraphOps) -> list[Array]:
    """Adds the nodes `init`, `step` and `result_N` to the default graph, and returns the last."""
    tf.set_random_seed(1)
    with tf.device("/job:worker/task:0" if workload.cluster else ""):
        value = workload.model(ops)
        if workload.optimizer:
            optimizer = OPTIMIZERS[workload.optimizer.rule](workload.optimizer.rate)
            work, results = optimizer.minimize(value), tf.trainable_variables()
        else:
            sizes = [size or 0 for size in value.shape.as_list()]
            results = [tf.Variable(tf.zeros(sizes), shape=value.shape)]
            work = results[0].assign(value, read_value=False)
    tf.group(work, name="step")
    tf.group(tf.global_variables_initializer(), name="initialize")
    return [tf.identity(result, name=f"result_{index}") for index, result in enumerate(results)]
