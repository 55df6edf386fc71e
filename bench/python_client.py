"""Times steps that TensorFlow's Python client drives, on TensorFlow's tasks and on dtf's.

It needs TensorFlow 2.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from comparison.on_tensorflow import SERVE
from measuring import TOOLS, start_tasks

Step = tuple[Any, dict[Any, Any]]


def two_losses() -> Step:
    with tf.device("/job:ps/task:0"):
        x = tf.Variable(0.0)
    losses = []
    for worker, target in enumerate((100.0, 120.0)):
        with tf.device(f"/job:worker/task:{worker}"):
            losses.append(tf.square(x - target))
    return tf.train.GradientDescentOptimizer(0.01).minimize(
        sum(losses), colocate_gradients_with_ops=True
    ), {}


def softmax() -> Step:
    with tf.device(tf.train.replica_device_setter(1, worker_device="/job:worker/task:0")):
        x, y = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.int64, [None])
        logits = x @ tf.Variable(tf.zeros([784, 10])) + tf.Variable(tf.zeros([10]))
        loss = tf.reduce_mean(
            tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits)
        )
        train = tf.train.GradientDescentOptimizer(0.01).minimize(loss)
    chance = np.random.default_rng(0)
    return [train, loss], {
        x: chance.random((100, 784), np.float32),
        y: chance.integers(10, size=100),
    }


def measure(build: Callable[[], Step], serve: list[str]) -> tuple[float, float]:
    """The seconds of the first step, and the median of the others."""
    with ExitStack() as stack, tf.Graph().as_default():
        address, _ = start_tasks(serve, {"ps": 1, "worker": 2}, stack)
        fetches, feeds = build()
        with tf.Session(f"grpc://{address}") as session:
            session.run(tf.global_variables_initializer())
            times = []
            for _ in range(1000):
                start = time.perf_counter()
                session.run(fetches, feeds)
                times.append(time.perf_counter() - start)
    return times[0], statistics.median(times[1:])


def main() -> int:
    os.environ["DTF_CACHE_DIR"] = ""
    ratios = []
    for build in (two_losses, softmax):
        first, theirs = measure(build, [sys.executable, "-c", SERVE])
        print(
            f"{build.__name__} on TensorFlow: {theirs * 1e3:.3f} ms a step; the first takes {first:.2f} s"
        )
        for transport in ("grpc", "auto"):
            serve = [str(TOOLS / "dtf-run"), "--serve", f"--transport={transport}"]
            first, ours = measure(build, serve)
            ratios.append(theirs / ours)
            print(
                f"  on dtf, {transport}: {ours * 1e3:.3f} ms, {ratios[-1]:.1f} times as fast (limit 3); the first takes {first:.2f} s"
            )
    return 0 if min(ratios) >= 3 else 1


if __name__ == "__main__":
    sys.exit(main())
