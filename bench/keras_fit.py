"""An epoch of dtf.fit beside Keras's own, and on two replicas beside one. It needs Keras 3."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
os.environ.setdefault("DTF_RUN", str(ROOT / "build/bin/dtf-run"))
sys.path.insert(0, str(ROOT / "python"))

import dtf  # noqa: E402
import keras  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
from keras import layers, optimizers  # noqa: E402

LEAST_MEAN, LEAST_FOR_REPLICAS = 2, 1.6
TURNS = 3
RANDOM = np.random.default_rng(0)
CLASSES = {"loss": "sparse_categorical_crossentropy", "metrics": ["accuracy"]}

# A model, the arguments of its `compile`, and those of `fit`.
Case = tuple[Any, dict[str, Any], dict[str, Any]]


def perceptron() -> Case:
    x = RANDOM.standard_normal((2500, 100), np.float32)
    stack = [keras.Input((100,)), layers.Dense(256, "tanh"), layers.Dense(10, "softmax")]
    data = {"x": x, "y": x[:, :10].argmax(1), "batch_size": 64, "validation_split": 0.1}
    return (
        keras.Sequential(stack),
        {**CLASSES, "optimizer": optimizers.AdamW(global_clipnorm=1.0)},
        data,
    )


def convolutions() -> Case:
    x = RANDOM.random((640, 28, 28, 3), np.float32)
    model = keras.Sequential([
        keras.Input(x.shape[1:]), layers.Conv2D(32, 3), layers.BatchNormalization(),
        layers.Activation("gelu"), layers.AveragePooling2D(2), layers.Conv2D(64, 3, activation="gelu"),
        layers.GlobalAveragePooling2D(), layers.Dense(10, "softmax"),
    ])  # fmt: skip
    optimizer = optimizers.SGD(optimizers.schedules.CosineDecay(0.02, 60), 0.9)
    return model, {**CLASSES, "optimizer": optimizer}, {"x": x, "y": RANDOM.integers(0, 10, len(x))}


def recommender() -> Case:
    inputs = {name: keras.Input((), name=name, dtype="int32") for name in ("user", "item")}
    joined = layers.Concatenate()([layers.Embedding(5000, 16)(ids) for ids in inputs.values()])
    model = keras.Model(inputs, layers.Dense(1)(layers.Dense(64, "tanh")(joined)))
    ids = {name: RANDOM.integers(0, 5000, 8192, np.int32) for name in inputs}
    rows = tf.data.Dataset.from_tensor_slices(
        (ids, ids["user"] % 5, RANDOM.random(8192, np.float32))
    )
    return model, {"loss": "mse", "optimizer": optimizers.Adagrad(0.05)}, {"x": rows.batch(128)}


def lstm() -> Case:
    x = RANDOM.integers(1, 500, (512, 40), np.int32)
    stack = [
        keras.Input((40,), dtype="int32"),
        layers.Embedding(500, 32),
        layers.LSTM(64),
        layers.Dense(2, "softmax"),
    ]
    return keras.Sequential(stack), {**CLASSES, "optimizer": "rmsprop"}, {"x": x, "y": x[:, -1] % 2}


def best_epoch(case: Callable[[], Case], fit: Any, uses_xla: bool = False, **options: Any) -> float:
    """In milliseconds. The first epoch, which compiles, does not count."""
    model, compiled, data = case()
    model.compile(**compiled, jit_compile=uses_xla)
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    fit(model, **data, epochs=5, shuffle=False, verbose=0, callbacks=[clock], **options)
    return float(min(np.diff(ends))) * 1e3


def main() -> int:
    ratios = []
    print("| ms per epoch | dtf | Keras | Keras with XLA | The better of those over dtf |")
    for case in perceptron, convolutions, recommender, lstm:
        ours = best_epoch(case, dtf.fit)
        plain, xla = (best_epoch(case, keras.Model.fit, uses_xla) for uses_xla in (False, True))
        ratios.append(min(plain, xla) / ours)
        print(
            f"| {case.__name__} | {ours:.0f} | {plain:.0f} | {xla:.0f} | {ratios[-1]:.2f} |",
            flush=True,
        )
    mean = statistics.geometric_mean(ratios)
    one_core: dict[str, Any] = {"inter_op_threads": 1, "intra_op_threads": 1}
    turns = [
        [best_epoch(convolutions, dtf.fit, replicas=count, **one_core) for count in (1, 2)]
        for _ in range(TURNS)
    ]
    one, two = np.min(turns, axis=0)
    print("replicas, in each turn:", *(f"{first / second:.2f}" for first, second in turns))
    print(f"geometric mean {mean:.2f}")
    print(
        f"with a core each: one replica {one:.0f} ms, two {two:.0f} ms, {one / two:.2f} times as fast"
    )
    return int(mean < LEAST_MEAN or min(ratios) < 1 or one / two < LEAST_FOR_REPLICAS)


if __name__ == "__main__":
    sys.exit(main())
