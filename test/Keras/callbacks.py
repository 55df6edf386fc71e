# Callbacks see current weights and can change them, and whatever ends a fit leaves whole steps.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %tensorflow %s


import contextlib
import io
import os
import signal
import threading
from pathlib import Path

import dtf
import keras
import numpy as np
from harness import assert_mentions, scratch
from keras import callbacks
from keras_models import LABELS, X, assert_close, assert_fits_alike, classifier, fresh, state_of

DATA = {"x": X, "y": LABELS, "batch_size": 9}
folder = Path(scratch("") + ".folder")


def steering():
    """The validation's labels are wrong, so its loss soon rises."""
    return DATA | {"epochs": 30, "validation_data": (X, (LABELS + 1) % 3), "callbacks": [
        callbacks.ReduceLROnPlateau(patience=1),
        callbacks.EarlyStopping(patience=3, restore_best_weights=True),
        callbacks.ModelCheckpoint(folder / "best.weights.h5", save_best_only=True, save_weights_only=True),
        callbacks.TensorBoard(folder / "board"),
    ]}  # fmt: skip


_, ours = assert_fits_alike(classifier, steering)
assert 3 < len(ours.history.epoch) < 30 and len(set(ours.history.history["learning_rate"])) > 1
loaded = classifier()
loaded.load_weights(folder / "best.weights.h5")
assert_close(loaded.get_weights(), ours.get_weights())
assert len(list((folder / "board").glob("*/events*"))) == 4


class Meddler(callbacks.Callback):
    def on_train_batch_end(self, batch, logs):
        bias = self.model.layers[-1].bias
        seen[-1].append([batch, logs["loss"], bias.numpy()])
        bias.assign(bias * 0.5)
        self.model.stop_training = len(seen[-1]) == 7


seen = []
assert_fits_alike(
    classifier, lambda: seen.append([]) or DATA | {"callbacks": [Meddler()], "epochs": 9}
)
assert len(seen[1]) == 7
assert_close(*seen)

# Unless a callback asks for each batch, Python has fewer turns than there are steps.
model, calls, run = fresh(classifier), [], dtf.Entry.run
dtf.Entry.run = lambda *given, **named: calls.append(named["steps"]) or run(*given, **named)
with contextlib.redirect_stdout(shown := io.StringIO()):
    dtf.fit(
        model,
        np.tile(X, (40, 1)),
        np.tile(LABELS, 40),
        batch_size=9,
        callbacks=steering()["callbacks"][2:],
    )
dtf.Entry.run = run
assert sum(calls) == 200 and len(calls) < 100, calls
assert_mentions(shown.getvalue(), "200/200", "accuracy", "loss")

# After Ctrl-C, the model and its optimizer are where a fit of just as many steps leaves them.
model = fresh(classifier)
signal.signal(signal.SIGINT, signal.default_int_handler)
timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
start = callbacks.LambdaCallback(on_epoch_end=lambda epoch, _: epoch == 0 and timer.start())
many = {
    "x": np.tile(X, (20, 1)),
    "y": np.tile(LABELS, 20),
    "batch_size": 9,
    "shuffle": False,
    "verbose": 0,
}
try:
    dtf.fit(model, **many, epochs=5000, callbacks=[start])
    raise AssertionError("it was not interrupted")
except KeyboardInterrupt:
    steps = int(model.optimizer.iterations)
assert steps >= 100
other = fresh(classifier)
dtf.fit(other, **many, epochs=steps // 100)
if steps % 100:
    dtf.fit(other, **many, steps_per_epoch=steps % 100)
assert all(map(np.array_equal, state_of(model), state_of(other)))

# A step that fails is named, and the earlier ones are kept.
model = fresh(classifier)
try:
    dtf.fit(model, X, np.where(np.arange(45) == 30, 7, LABELS), 9, shuffle=False, verbose=0)
    raise AssertionError("a label of 7 was accepted")
except dtf.Error as error:
    assert_mentions(str(error), "label is out of range", "7")
assert model.optimizer.iterations >= 3 and not np.allclose(
    model.get_weights()[0], fresh(classifier).get_weights()[0]
)


class Eager(keras.Model):
    def call(self, x):
        return x * x.numpy().sum()


def refusal(model, **arguments):
    try:
        dtf.fit(model, **DATA | arguments, verbose=0)
    except (TypeError, ValueError, dtf.Error) as error:
        assert not getattr(model, "optimizer", None) or model.optimizer.iterations == 0
        return str(error)
    raise AssertionError(f"{arguments} was accepted")


class Odd(keras.layers.Layer):
    def call(self, x, training=False):
        return x if training else keras.ops.qr(x)[0]

    def compute_output_shape(self, shape):
        return shape


(eager := Eager()).compile("sgd", "mse")
assert_mentions(refusal(eager), "train_step", "cannot be traced", "numpy")
assert_mentions(refusal(classifier(Odd()), validation_split=0.2), "Qr")
assert_mentions(refusal(classifier(), workers=4), "dtf.fit does not take workers")
assert_mentions(refusal(classifier(), replicas="many"), "replicas")
assert_mentions(refusal(classifier(), fetch="loss"), "does not take 'fetch'")
assert_mentions(refusal(classifier(), batch_size=0), "batch_size must be positive")
assert_mentions(refusal(classifier(), x=X[:0], y=LABELS[:0]), "no rows")
assert_mentions(refusal(classifier(run_eagerly=True)), "run_eagerly")
assert_mentions(refusal(keras.Sequential([keras.layers.Dense(1)])), "not compiled")
assert_mentions(refusal("model.keras"), "takes a Keras 3 model")
