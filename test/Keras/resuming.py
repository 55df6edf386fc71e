# With a logdir, a fit that is killed goes on, and ends as if it had not been.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %tensorflow %s


import os
import signal
import sys
from pathlib import Path

import dtf
import keras
import numpy as np
from harness import assert_mentions, scratch, tool
from keras_models import LABELS, X, classifier, fresh, state_of


def fit(logdir, *callbacks, width=4, **more):
    model = fresh(lambda: classifier(keras.layers.Dense(width), keras.layers.Dropout(0.2)))
    history = dtf.fit(model, X, LABELS, 9, 4, 0, list(callbacks), logdir=logdir, **more)
    return history.history, state_of(model)


def refusal(*arguments, **named):
    try:
        fit(*arguments, **named)
    except (ValueError, RuntimeError) as error:
        return str(error)
    raise AssertionError("it was accepted")


class Killer(keras.callbacks.Callback):
    def on_train_batch_end(self, batch, logs):
        if self.model.optimizer.iterations == 13:
            os.kill(os.getpid(), signal.SIGKILL)


if sys.argv[1:]:
    fit(sys.argv[1], Killer(), checkpoint_seconds=0)

history, state = fit(None)
folder = Path(scratch("") + " földer")
tool(sys.executable, __file__, folder, status=-signal.SIGKILL)
batches = []
counter = keras.callbacks.LambdaCallback(
    on_train_batch_end=lambda batch, logs: batches.append(batch)
)
# The second time, it is done already.
for _ in range(2):
    resumed, resumed_state = fit(folder, counter)
    assert batches == [2, 3, 4, 0, 1, 2, 3, 4], batches
    assert resumed == history and all(map(np.array_equal, resumed_state, state))

assert_mentions(refusal(folder, width=5), "fit.npz", "another model", "(8, 5)", "(8, 4)")
said = []
fit(folder, keras.callbacks.LambdaCallback(on_train_begin=lambda _: said.append(refusal(folder))))
assert_mentions(said[0], "another fit or job is using")
(folder / "fit.npz").write_bytes((folder / "fit.npz").read_bytes()[:-99])
assert_mentions(refusal(folder), "fit.npz is damaged")
