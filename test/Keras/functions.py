# dtf.function does what tf.function does, to the same variables.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %tensorflow %s


import dtf
import keras
import numpy as np
import tensorflow as tf
from harness import assert_mentions
from keras_models import LABELS, X, assert_close, classifier, fresh, state_of


def trained(wrap):
    model = fresh(lambda: classifier(keras.layers.Dropout(0.2)))

    @wrap
    def step(batch, scale=1.0):
        with tf.GradientTape() as tape:
            loss = scale * model.loss(batch["y"], model(batch["x"], training=True))
        model.optimizer.apply(tape.gradient(loss, model.trainable_weights), model.trainable_weights)
        if loss > 1:
            loss = tf.sqrt(loss)
        return {"loss": loss, "nothing": None}

    losses = [step({"x": X, "y": LABELS})["loss"]]
    model.optimizer.learning_rate = 0.1
    losses += [step({"x": X[:20], "y": LABELS[:20]}, scale=2.0)["loss"] for _ in range(2)]
    return losses, state_of(model)


wanted = trained(tf.function)
assert_close(trained(lambda f: dtf.function(tf.function(f))), wanted)
assert_close(trained(dtf.function(replicas=2)), wanted)


class Counter:
    def __init__(self):
        self.total = tf.Variable(0.0)
        self.prices = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)

    @dtf.function
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def add(self, names):
        return self.total.assign_add(tf.reduce_sum(self.prices.lookup(names)))


counter = Counter()
counter.prices.insert(["a"], [2.0])
assert counter.add(["a", "b", "a"]) == 4 and counter.total == 4
counter.prices.insert(["a", "b"], [1.0, 10.0])
counter.total.assign(100)
assert counter.add(["a", "b"]) == 111 and Counter().add(["a"]) == 0
with counter.add.resident():
    assert [counter.add(["a"]) for _ in range(2)] == [112, 113] and counter.total == 111
assert counter.total == 113
counter.add.close()
assert counter.add(["b"]) == 123

split = dtf.function(lambda text, v: (tf.strings.split(text), v.assign_add(1)))
words, count = split(np.array(["a b", "", "c"]), variable := tf.Variable(1))
assert words.to_list() == [[b"a", b"b"], [], [b"c"]] and count == variable == 2

for function, parts in [
    (
        lambda: counter.prices.insert(["c"], [1.0]) and None,
        ["only looked up", "LookupTableInsertV2"],
    ),
    (lambda: tf.numpy_function(np.sin, [1.0], tf.float32, name="own"), ["'own' calls Python"]),
    (lambda: counter.add([["a"]]), ["the signature has"]),
]:
    try:
        dtf.function(function)() if "signature" not in parts[0] else function()
        raise AssertionError(parts)
    except (NotImplementedError, TypeError) as error:
        assert_mentions(str(error), *parts)
