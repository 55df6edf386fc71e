"""Writes the graphs in this folder, and what TensorFlow computes from them. It needs TensorFlow."""

from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

HERE = Path(__file__).parent
X = np.linspace(-1, 2, 12, dtype=np.float32).reshape(4, 3)


def assorted_ops(x):
    """Ops on a matrix with an open dimension, and their gradients."""
    cube = tf.stack([x, x * x])
    values = [
        *(
            f(x)
            for f in (
                tf.nn.elu,
                tf.nn.selu,
                tf.nn.softplus,
                tf.nn.softsign,
                tf.nn.leaky_relu,
                tf.nn.relu6,
            )
        ),
        tf.pad(x, [[1, 0], [2, 1]], constant_values=3.0),
        tf.concat(tf.split(x, 2)[::-1] + tf.split(x, [1, -1]), 0),
        tf.transpose(tf.reverse(cube, [0, -1]), [2, 0, 1]),
        tf.check_numerics(x[::-2, None, 1:], "x"),
        # Each batch dimension is open, so only the run can tell which broadcasts.
        tf.matmul(x[:, None, :], x[:1, :, None]),
    ]
    for value in values:
        yield value
        yield tf.gradients(tf.sin(value), x)[0]
    ids = tf.cast(x[:, 0] * 2, tf.int32)
    yield from (tf.unsorted_segment_sum(x, ids, 4), *tf.unique(ids // 2), tf.where(x > 0))


def build():
    x = tf.placeholder(tf.float32, [None, 3], name="x")
    weights = tf.Variable(tf.random_normal([3, 2], seed=1), name="weights")
    turns = tf.Variable(0, name="turns", trainable=False)
    logits = tf.matmul(x, weights) + x[:, :1]
    scaled = tf.cond(tf.reduce_sum(x) > 0, lambda: tf.tanh(logits) * logits, lambda: -logits)
    labels = tf.range(tf.shape(x)[0]) % 2
    loss = tf.reduce_mean(
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=scaled)
    )
    tf.train.MomentumOptimizer(0.5, 0.9).minimize(loss, name="train")

    def body(i, rows):
        with tf.control_dependencies([turns.assign_add(1)]):
            grown = tf.cond(i % 2 > 0, lambda: tf.concat([rows, x], 0), lambda: rows * 2)
            return i + 1, grown

    shapes = [tf.TensorShape([]), tf.TensorShape([None, 3])]
    _, rows = tf.while_loop(lambda i, _: i < 5, body, [0, x[:1]], shapes)
    with tf.control_dependencies([rows]):
        tf.add(rows, tf.cast(turns.read_value(), tf.float32), name="y")

    draws = [
        tf.random_uniform([7], dtype=t, seed=2)
        for t in (tf.float16, tf.bfloat16, tf.float32, tf.float64)
    ]
    draws += [
        draw([1030], dtype=t, seed=3)
        for draw in (tf.random_normal, tf.truncated_normal)
        for t in (tf.float32, tf.float64)
    ]
    draws += [tf.random_uniform([7], -5, 1000, t, seed=4) for t in (tf.int32, tf.int64)]
    tf.concat([tf.cast(draw[-7:], tf.float64) for draw in draws], 0, name="draws")
    assorted = [tf.reshape(tf.cast(value, tf.float32), [-1]) for value in assorted_ops(x)]
    tf.concat(assorted, 0, name="assorted")
    tf.variables_initializer(tf.global_variables(), name="init")
    tf.identity(weights, name="trained")


tf.disable_eager_execution()
for name, is_functional in [("frames", False), ("functions", True)]:
    (tf.enable_control_flow_v2 if is_functional else tf.disable_control_flow_v2)()
    (tf.enable_resource_variables if is_functional else tf.disable_resource_variables)()
    with tf.Graph().as_default() as graph, tf.Session() as session:
        tf.set_random_seed(7)
        build()
        (HERE / f"{name}.pb").write_bytes(graph.as_graph_def().SerializeToString())
        session.run("init")
        for x in (X, X, -X):
            session.run("train", {"x:0": x})
        session.run("draws:0")
        fetches = {
            key: session.run(f"{key}:0", {"x:0": X})
            for key in ("trained", "y", "draws", "assorted")
        }
        np.savez(HERE / f"{name}.npz", x=X, **fetches)
