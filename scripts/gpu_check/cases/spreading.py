"""Cases that move tensors: between GPUs, between tasks, and from a bundle to a GPU."""

import numpy as np

from ..writing import Function, Model
from .registry import case


def gpu_of(task: int) -> str:
    return f"/job:worker/task:{task}/gpu:0"


def bounce(f: Function, *devices: str) -> None:
    """Small copies are commands of a batch, and large ones have streams of their own."""
    for x in (f.sample(5), f.whole(70000)):
        for f.device in devices * 2:
            x = f.apply("sin", x)
        f.results.append(x)


@case(gpus=2)
def two_gpus(_: Model, f: Function) -> None:
    bounce(f, "/gpu:0", "/gpu:1")


@case(tasks=2)
def two_tasks(model: Model, f: Function) -> None:
    x = f.sample(9, 12)
    for f.device in (gpu_of(0), gpu_of(1)):
        f.results.append(weights := model.weights(12, 12))
        x = f.apply("tanh", f.matmul(x, weights))
    f.minimize(f.reduce("mean", x, 0, 1), "momentum", 0.5)
    bounce(f, gpu_of(0), gpu_of(1))


@case(tasks=2, steps=16, flags=("--steps-in-flight=3",))
def pipeline(model: Model, f: Function) -> None:
    """Each stage keeps a decaying sum, so a step that is lost, repeated or out of turn shows."""
    x = f.random("normal", [17, 24])
    for f.device in (gpu_of(0), gpu_of(1)):
        fresh = f.apply("tanh", f.matmul(x, model.weights(24, 24)))
        x = f.apply("add", f.apply("mul", model.weights(17, 24), 0.9), fresh)
        f.assign(model.variables[-1], x)
    f.results.append(x)


@case()
def parameters(_: Model, f: Function) -> None:
    """The first takes several pieces, and a short last one. Its period is a prime, so it compresses
    well, yet no piece is like another."""
    for rows, columns in ((1201, 1801), (130, 131)):
        numbers = np.random.default_rng(rows).integers(-2, 3, 4099).astype("f4")
        contents = np.resize(numbers, rows * columns).tobytes().hex()
        w = f.define(f'constant dense<"0x{contents}"> :', [rows, columns], "f32")
        # No factor is 0, so every element counts.
        factors = f.apply("add", f.whole(1, rows), 3.0)
        f.results.append(f.matmul(factors, w))
