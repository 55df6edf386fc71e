# dtf.fit, dtf.evaluate and dtf.predict give what Keras gives, for each kind of data.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %tensorflow %s


import warnings

import dtf
import keras
import numpy as np
import tensorflow as tf
from keras import layers
from keras_models import LABELS, RANDOM, X, assert_close, assert_fits_alike, classifier

# Arrays of doubles, with a short last batch, weights, validation, a schedule, dropout and batch norms.
theirs, ours = assert_fits_alike(
    lambda: classifier(
        layers.BatchNormalization(), layers.Dropout(0.3),
        optimizer=keras.optimizers.SGD(keras.optimizers.schedules.CosineDecay(0.1, 9), 0.9, use_ema=True),
    ),
    lambda: {"x": np.float64(X), "y": LABELS, "batch_size": 8, "validation_split": 0.2,
             "class_weight": {0: 1.0, 1: 2.0, 2: 0.5}, "epochs": 3, "validation_freq": 2},
)  # fmt: skip
weighted = {"sample_weight": np.abs(X[:, 2]), "verbose": 0}
assert_close(dtf.evaluate(ours, X, LABELS, **weighted), theirs.evaluate(X, LABELS, **weighted))
assert_close(dtf.predict(ours, X, 16, 0), theirs.predict(X, 16, 0))

WORDS = np.array(["a b", "b c c", "d", "a a a d", "c", "b d", "e a"], object)


def reader():
    words = layers.TextVectorization(output_sequence_length=4, vocabulary=["a", "b", "c", "d"])
    inputs = {
        "text": keras.Input((), dtype="string", name="text"),
        "size": keras.Input((1,), name="size"),
    }
    read = layers.Bidirectional(layers.GRU(3))(
        layers.Embedding(6, 4, mask_zero=True)(words(inputs["text"]))
    )
    both = layers.Concatenate()([read, inputs["size"]])
    model = keras.Model(inputs, {name: layers.Dense(1, name=name)(both) for name in ("p", "q")})
    model.compile(keras.optimizers.RMSprop(0.01), {"p": "mse", "q": "mae"})
    return model


# Dicts from an endless dataset, whose epochs go on where the last one ended.
NAMED = {"text": WORDS, "size": X[:7, :1]}
rows = tf.data.Dataset.from_tensor_slices((NAMED, {"p": X[:7, 1], "q": X[:7, 2]}))
theirs, ours = assert_fits_alike(
    reader, lambda: {"x": rows.repeat().batch(3), "steps_per_epoch": 4}
)
assert_close(
    dtf.predict(ours, NAMED, verbose=0),
    theirs.predict(tf.nest.map_structure(tf.constant, NAMED), verbose=0),
)


def pooler():
    model = keras.Sequential(
        [keras.Input((None, 2)), layers.Conv1D(1, 1), layers.GlobalMaxPooling1D()]
    )
    model.compile("sgd", "mse")
    return model


# More shapes than get code of their own, from a generator.
LENGTHS = 1, 2, 2, 3, 4, 5, 6, 1
UNEVEN = [(RANDOM.normal(size=(2, length, 2)).astype("f4"), X[:2, 0]) for length in LENGTHS]
_, ours = assert_fits_alike(pooler, lambda: {"x": (each for each in UNEVEN), "steps_per_epoch": 4})
with warnings.catch_warnings(record=True) as heard:
    warnings.simplefilter("always")
    dtf.fit(ours, (each for each in UNEVEN[:3]), steps_per_epoch=5, shuffle=False, verbose=0)
assert ours.optimizer.iterations == 11 and any("ran out" in str(each.message) for each in heard)


class Spy(keras.Model):
    """Its variable gets the rows that it has met, in order."""

    def __init__(self):
        super().__init__()
        self.met = self.add_weight((10,), "zeros", trainable=False)

    def train_step(self, data):
        self.met.assign(tf.concat([self.met, data], 0)[-10:])
        return {"first": data[0]}


for shuffle in True, "batch":
    spy, orders = Spy(), []
    spy.compile()
    note = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: orders.append(spy.met.numpy()))  # noqa: B023
    dtf.fit(
        spy, np.arange(10.0), batch_size=5, epochs=3, shuffle=shuffle, verbose=0, callbacks=[note]
    )
    assert len({tuple(each) for each in orders}) == 3, orders
    assert all(sorted(each) == list(range(10)) for each in orders), orders
    assert all(max(each[:5]) == 4 for each in orders) == (shuffle == "batch"), orders

# Half precision, with a scale of the loss that is at first too large.
assert_fits_alike(
    lambda: classifier(
        layers.Dense(8, "relu", dtype="mixed_float16"),
        optimizer=keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1), 2.0**22),
    ),
    lambda: {"x": X, "y": LABELS, "batch_size": 9},
    tolerance=1e-2,
)
