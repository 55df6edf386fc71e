# A SavedModel whose signature is a training step trains on synchronous workers as on one process.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %tensorflow %s

import keras
import numpy as np
import tensorflow as tf
from harness import Cluster, scratch, tool
from keras import layers, optimizers
from keras_models import LABELS, RANDOM, X, assert_close, classifier, fresh
from training import SETTER, folder


def export(model, x, y):
    optimizer = model.optimizer
    optimizer.build(model.trainable_weights)

    @tf.function(
        input_signature=[
            tf.TensorSpec([None, *each.shape[1:]], each.dtype, name)
            for name, each in (("x", x), ("y", y))
        ]
    )
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = model.loss(y, model(x, training=True))
            scaled = optimizer.scale_loss(loss)
        optimizer.apply(tape.gradient(scaled, model.trainable_weights), model.trainable_weights)
        return {"loss": loss}

    module = tf.Module()
    module.state = [each.value for each in model.variables + optimizer.variables]
    tf.saved_model.save(module, path := folder(), signatures=step)
    np.savez(data := scratch(".npz"), x=x, y=y)
    return [path, f"--feed={data}", "--shuffle=false"], len(module.state)


def state_after(exported, *flags, steps=5):
    command, count = exported
    tool("dtf-run", *command, f"--logdir={(logdir := folder())}", f"--stop-at-step={steps}", *flags)
    saved = tf.train.load_checkpoint(str(logdir))
    return [saved.get_tensor(f"state/{i}/.ATTRIBUTES/VARIABLE_VALUE") for i in range(count)]


def on_workers(count):
    return f"--cluster={Cluster(ps=2, worker=count).file}", SETTER


class Temperature(layers.Layer):
    def build(self, shape):
        self.scale = self.add_weight((), "ones")

    def call(self, x):
        return x * self.scale


def embedder(optimizer):
    model = keras.Sequential(
        [
            keras.Input((2,), dtype="int32"),
            layers.Embedding(9, 3),
            layers.Flatten(),
            layers.Dense(3),
        ]
    )
    model.compile(optimizer, classifier().loss)
    return model


IDS = RANDOM.integers(0, 9, (45, 2), "i4")
# Each batch's gradient is large enough to be clipped.
for build, x in [
    (
        lambda: classifier(
            Temperature(), optimizer=optimizers.AdamW(0.01, epsilon=0.01, global_clipnorm=0.1)
        ),
        X,
    ),
    (
        lambda: classifier(
            optimizer=optimizers.LossScaleOptimizer(optimizers.SGD(0.1, 0.9, clipnorm=0.05))
        ),
        X,
    ),
    (lambda: embedder(optimizers.SGD(0.5, global_clipnorm=0.1)), IDS),
    (lambda: embedder(optimizers.Nadam(0.01, epsilon=0.01, clipnorm=0.02)), IDS),
]:
    exported = export(fresh(build), x, LABELS)
    alone = state_after(exported, "--batch-size=8")
    assert_close(state_after(exported, *on_workers(2), "--sync-replicas", "--batch-size=4"), alone)

# Moving statistics take the replicas' mean, and the seed advances once in a round.
noisy = export(
    fresh(lambda: classifier(layers.BatchNormalization(), layers.Dropout(0.5))), X, LABELS
)
alone = state_after(noisy, "--batch-size=8")
assert_close(
    state_after(
        noisy, *on_workers(2), "--replicas=2", "--batch-statistics=shared", "--batch-size=8"
    ),
    alone,
)
backed = state_after(
    noisy, *on_workers(3), "--sync-replicas", "--backup-workers=1", "--batch-size=4"
)
assert_close(*([each for each in state if each.dtype.kind != "f"] for state in (backed, alone)))

# The weights that a replica's dropout leaves out get no gradient from it.
wide = keras.Sequential(
    [keras.Input((400,)), layers.Dropout(0.5), layers.Dense(1, kernel_initializer="zeros")]
)
wide.compile("sgd", keras.losses.MeanSquaredError())
exported = export(wide, np.ones((2, 400), "f4"), np.ones((2, 1), "f4"))
state = state_after(exported, *on_workers(2), "--sync-replicas", "--batch-size=1", steps=1)
(kernel,) = (each for each in state if each.shape == (400, 1))
assert 0.15 < np.mean(kernel == 0) < 0.35, np.mean(kernel == 0)
