"""Writes the graphs in this folder, and what TensorFlow computes from them. It needs TensorFlow."""

from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

HERE = Path(__file__).parent
X = np.linspace(-1, 2, 12, dtype=np.float32).reshape(4, 3)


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
        fetches = {key: session.run(f"{key}:0", {"x:0": X}) for key in ("trained", "y", "draws")}
        np.savez(HERE / f"{name}.npz", x=X, **fetches)
