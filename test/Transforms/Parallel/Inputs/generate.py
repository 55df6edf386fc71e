"""Writes training.pb, with a scope for each model. It needs TensorFlow 2."""

from pathlib import Path

import tensorflow.compat.v1 as tf


def weights(*shape):
    return tf.Variable(tf.truncated_normal(shape, stddev=0.4))


def finish(hidden, labels, optimizer, clips=False):
    logits = tf.matmul(hidden, weights(int(hidden.shape[1]), 4)) + tf.Variable(tf.zeros([4]))
    loss = tf.identity(tf.losses.sparse_softmax_cross_entropy(labels, logits), name="loss")
    scope = tf.get_default_graph().get_name_scope() + "/"
    variables = tf.trainable_variables(scope)
    gradients = tf.gradients(loss, variables)
    if clips:
        gradients = tf.clip_by_global_norm(gradients, 0.5)[0]
    step = optimizer.apply_gradients(zip(gradients, variables, strict=True))
    tf.group(step, tf.get_collection("moving", scope), name="step")
    tf.concat([tf.reshape(v, [-1]) for v in tf.global_variables(scope)], 0, name="state")


def dense(x, ids, labels):
    hidden = tf.nn.dropout(tf.nn.relu(tf.matmul(x, weights(12, 9))), rate=0.2)
    finish(hidden, labels, tf.train.AdamOptimizer(0.01, epsilon=0.01), clips=True)


def sparse(x, ids, labels):
    rows = tf.nn.embedding_lookup(weights(23, 6), ids)
    hidden = tf.concat([tf.reduce_mean(rows, 1), x], 1)
    finish(hidden, labels, tf.train.AdagradOptimizer(0.1))


def scattered(x, ids, labels):
    rows = tf.reshape(tf.nn.embedding_lookup(weights(23, 4), ids), [-1, 12])
    finish(rows * x, labels, tf.train.GradientDescentOptimizer(0.1))


def image(x, ids, labels):
    features = tf.nn.conv2d(tf.reshape(x, [-1, 2, 3, 2]), weights(2, 2, 2, 3), 1, "SAME")
    pooled = tf.nn.max_pool(tf.nn.bias_add(features, weights(3)), 2, 1, "VALID")
    finish(tf.reshape(pooled, [tf.shape(x)[0], 6]), labels, tf.train.MomentumOptimizer(0.1, 0.9))


def normalized(x, ids, labels):
    hidden = tf.matmul(x, weights(12, 6))
    mean, variance = tf.nn.moments(hidden, [0])
    moving = tf.Variable(tf.zeros([6]), trainable=False)
    tf.add_to_collection("moving", moving.assign_sub(0.1 * (moving - mean)))
    hidden = tf.nn.batch_normalization(hidden, mean, variance, weights(6), weights(6), 0.1)
    finish(tf.tanh(hidden), labels, tf.train.GradientDescentOptimizer(0.1))


def fused(x, ids, labels):
    # No gradient goes back to the image.
    features = tf.nn.fused_batch_norm(tf.reshape(x, [-1, 2, 2, 3]), weights(3), weights(3))[0]
    hidden = tf.reshape(tf.tanh(features), [-1, 12])
    finish(hidden, labels, tf.train.GradientDescentOptimizer(0.1))


tf.disable_eager_execution()
tf.set_random_seed(1)
feeds = (
    tf.placeholder(tf.float32, [None, 12], name="x"),
    tf.placeholder(tf.int32, [None, 3], name="ids"),
    tf.placeholder(tf.int64, [None], name="labels"),
)
for model in (dense, sparse, scattered, image, normalized, fused):
    has_handles = model in (dense, scattered, fused)
    with tf.name_scope(model.__name__):
        (tf.enable_resource_variables if has_handles else tf.disable_resource_variables)()
        model(*feeds)
        tf.variables_initializer(tf.global_variables(model.__name__), name="init")
graph = tf.get_default_graph().as_graph_def()
Path(__file__).with_name("training.pb").write_bytes(graph.SerializeToString())
