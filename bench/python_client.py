"""Times steps that TensorFlow's Python client drives, on TensorFlow's tasks and on dtf's.

It needs TensorFlow 2.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from comparison.on_tensorflow import SERVE
from measuring import TOOLS, start_tasks

Step = tuple[Any, dict[Any, Any]]
TURNS, STEPS_PER_TURN, LEAST_RATIO = 10, 150, 3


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


def connect(build: Callable[[], Step], serve: list[str], cleanup: ExitStack) -> Callable[[], float]:
    """Returns a function that takes a step, and says how many seconds that took."""
    address, _ = start_tasks(serve, {"ps": 1, "worker": 2}, cleanup)
    with tf.Graph().as_default():
        fetches, feeds = build()
        session = cleanup.enter_context(closing(tf.Session(f"grpc://{address}")))
        session.run(tf.global_variables_initializer())

    def step() -> float:
        start = time.perf_counter()
        session.run(fetches, feeds)
        return time.perf_counter() - start

    return step


def check(build: Callable[[], Step]) -> bool:
    servers = {"TensorFlow": [sys.executable, "-c", SERVE]}
    for transport in ("grpc", "auto"):
        servers[f"dtf, {transport}"] = [
            str(TOOLS / "dtf-run"),
            "--serve",
            f"--transport={transport}",
        ]
    with ExitStack() as cleanup:
        steps = {name: connect(build, serve, cleanup) for name, serve in servers.items()}
        first = {name: step() for name, step in steps.items()}
        # A shared machine's speed drifts, so they take turns.
        times: dict[str, list[float]] = {name: [] for name in steps}
        for _ in range(TURNS):
            for name, step in steps.items():
                times[name] += [step() for _ in range(STEPS_PER_TURN)]
    medians = {name: statistics.median(each) for name, each in times.items()}
    ratios = {name: medians["TensorFlow"] / median for name, median in medians.items()}
    for name, median in medians.items():
        print(
            f"{build.__name__} on {name}: {median * 1e3:.3f} ms a step, {ratios[name]:.2f} times as "
            f"fast; the first takes {first[name]:.2f} s"
        )
    return min(ratios["dtf, grpc"], ratios["dtf, auto"]) >= LEAST_RATIO


def main() -> int:
    os.environ["DTF_CACHE_DIR"] = ""
    return 0 if all([check(two_losses), check(softmax)]) else 1


if __name__ == "__main__":
    sys.exit(main())
