"""Small Keras models, and comparing what Keras and dtf make of them."""

import dtf
import keras
import numpy as np
from keras import layers

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(45, 6)).astype("f4")
LABELS = (X[:, 0] > 0) + 1 * (X[:, 1] > 0)


def classifier(*middle, optimizer=None, **compiled):
    model = keras.Sequential([keras.Input((6,)), layers.Dense(8, "tanh"), *middle, layers.Dense(3)])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer or keras.optimizers.Adam(0.01), loss, metrics=["accuracy"], **compiled)
    return model


def fresh(build):
    keras.backend.clear_session(free_memory=False)
    keras.utils.set_random_seed(0)
    return build()


def state_of(model):
    return [each.numpy() for each in (*model.variables, *model.optimizer.variables)]


def assert_close(got, wanted, tolerance=2e-4):
    keras.tree.assert_same_structure(got, wanted)
    for (path, own), other in zip(
        keras.tree.flatten_with_path(got), keras.tree.flatten(wanted), strict=True
    ):
        assert np.shape(own) == np.shape(other), path
        np.testing.assert_allclose(
            np.float64(own), np.float64(other), tolerance, tolerance / 10, err_msg=str(path)
        )


def assert_fits_alike(build, arguments, *option_sets, tolerance=2e-4):
    """`arguments` makes those of `fit`. Returns Keras's model, and dtf's last."""
    common = {"epochs": 2, "shuffle": False, "verbose": 0}
    theirs = fresh(build)
    wanted = theirs.fit(**common | arguments()).history
    for options in option_sets or [{}]:
        ours = fresh(build)
        got = dtf.fit(ours, **common | arguments(), **options)
        assert got is ours.history
        assert_close(got.history, wanted, tolerance)
        assert_close(state_of(ours), state_of(theirs), tolerance)
    return theirs, ours
