"""An epoch of dtf.fit on one replica with one core, and on two with a core each. It needs Keras."""

import os
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
os.environ.setdefault("DTF_RUN", str(ROOT / "build/bin/dtf-run"))
sys.path.insert(0, str(ROOT / "python"))

import dtf  # noqa: E402
import keras  # noqa: E402
import numpy as np  # noqa: E402
from keras import layers  # noqa: E402

LEAST_SPEED_UP = 1.6


def best_epoch(replicas: int) -> float:
    random = np.random.default_rng(0)
    x, y = random.random((640, 28, 28, 3), np.float32), random.integers(0, 10, 640)
    model = keras.Sequential([
        keras.Input(x.shape[1:]), layers.Conv2D(32, 3), layers.BatchNormalization(),
        layers.Activation("gelu"), layers.AveragePooling2D(2), layers.Conv2D(64, 3, activation="gelu"),
        layers.GlobalAveragePooling2D(), layers.Dense(10, "softmax"),
    ])  # fmt: skip
    optimizer = keras.optimizers.SGD(keras.optimizers.schedules.CosineDecay(0.02, 60), 0.9)
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    ends: list[float] = []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    dtf.fit(model, x, y, batch_size=32, epochs=8, shuffle=False, verbose=0, callbacks=[clock],
            replicas=replicas, inter_op_threads=1, intra_op_threads=1)  # fmt: skip
    return float(min(np.diff(ends)))


def main() -> int:
    one, two = np.min([[best_epoch(replicas) for replicas in (1, 2)] for _ in range(2)], axis=0)
    print(f"one replica {one * 1e3:.0f} ms, two {two * 1e3:.0f} ms: {one / two:.2f} times as fast")
    return int(one / two < LEAST_SPEED_UP)


if __name__ == "__main__":
    sys.exit(main())
