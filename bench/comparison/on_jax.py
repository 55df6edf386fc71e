"""Workloads as one function of their parameters, which XLA or IREE compiles."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from .ops import Array, Inexpressible, Ops, Optimizer, Parameter, Workload
from .peer import Program, initial_values

Arrays = list[Array]


class JaxOps(Ops):
    def __init__(self, supplies: dict[str, Iterator[Array]]) -> None:
        self.supplies = supplies
        self.tanh, self.reshape, self.transpose = jnp.tanh, jnp.reshape, jnp.transpose
        self.sigmoid, self.relu, self.softmax = jax.nn.sigmoid, jax.nn.relu, jax.nn.softmax
        self.add_bias = jnp.add

    def parameter(self, wanted: Parameter) -> Array:
        return next(self.supplies[wanted.role])

    def matmul(self, a: Array, b: Array, turn_a: bool = False, turn_b: bool = False) -> Array:
        return (a.T if turn_a else a) @ (b.T if turn_b else b)

    def layer_norm(self, x: Array, scale: Array) -> Array:
        return jax.nn.standardize(x, epsilon=1e-5) * scale

    def gelu(self, x: Array) -> Array:
        return 0.5 * x * (1.0 + jax.lax.erf(x * 0.70710678))

    def attend(self, q: Array, k: Array, v: Array, divisor: float) -> Array:
        return jax.nn.softmax(q @ k.mT / divisor) @ v

    def convolve(self, x: Array, kernel: Array, stride: int, groups: int) -> Array:
        return jax.lax.conv_general_dilated(
            x,
            kernel,
            (stride, stride),
            "SAME",
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            feature_group_count=groups,
        )

    def halve_by_max(self, x: Array) -> Array:
        batch, height, width, channels = x.shape
        return x.reshape(batch, height // 2, 2, width // 2, 2, channels).max((2, 4))

    def flatten(self, x: Array, width: int) -> Array:
        return x.reshape(-1, width)

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        chosen = jax.nn.one_hot(labels, logits.shape[-1]) * jax.nn.log_softmax(logits)
        return -chosen.sum(-1).mean()


def updated(
    optimizer: Optimizer, weight: Array, slots: Arrays, slope: Array, count: Array
) -> Arrays:
    """The weight, and then its slots."""
    if optimizer.rule == "sgd":
        return [weight - optimizer.rate * slope]
    if optimizer.rule == "momentum":
        velocity = 0.9 * slots[0] + slope
        return [weight - optimizer.rate * velocity, velocity]
    mean, square = 0.9 * slots[0] + 0.1 * slope, 0.999 * slots[1] + 0.001 * slope * slope
    rate = optimizer.rate * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    return [weight - rate * mean / (jnp.sqrt(square) + 1e-8), mean, square]


class Function:
    """`step(*state, *inputs)` gives the next state, whose first arrays are the results."""

    def __init__(self, workload: Workload, folder: Path) -> None:
        if workload.cluster:
            raise Inexpressible("a cluster")
        self.workload = workload
        values = initial_values(folder)
        self.data, self.weights, self.frozen = (
            [
                value.astype(np.int32 if value.dtype.kind == "i" else np.float32)
                for own, value in values
                if own == role
            ]
            for role in ("data", "weights", "frozen")
        )
        self.state: Arrays = []
        self.inputs, self.num_results = self.weights + self.data, 1
        if workload.optimizer:
            slots = ("sgd", "momentum", "adam").index(workload.optimizer.rule)
            zeros = [np.zeros_like(weight) for weight in self.weights * slots]
            self.state = [*self.weights, *zeros, np.zeros((), np.float32)]
            self.inputs, self.num_results = self.data, len(self.weights)

    def model(self, weights: Arrays, data: Arrays) -> Array:
        supplies = {"weights": iter(weights), "data": iter(data), "frozen": iter(self.frozen)}
        return self.workload.model(JaxOps(supplies))

    def step(self, *given: Array) -> Arrays:
        arrays, count = list(given), len(self.weights)
        weights, data = arrays[:count], arrays[-len(self.data) :]
        if not self.workload.optimizer:
            return [self.model(weights, data)]
        *slots, steps = arrays[count : len(self.state)]
        rows = [
            updated(self.workload.optimizer, weights[i], slots[i::count], slope, steps + 1)
            for i, slope in enumerate(jax.grad(self.model)(weights, data))
        ]
        return [array for column in zip(*rows, strict=True) for array in column] + [steps + 1]

    def program(self, run: Callable[..., Arrays], place: Callable[[Array], Array]) -> Program:
        latest, inputs = [place(a) for a in self.state], [place(a) for a in self.inputs]

        def step() -> None:
            latest[:] = run(*latest[: len(self.state)], *inputs)

        return Program(step, lambda: latest[: self.num_results])


def load(workload: Workload, folder: Path, cleanup: ExitStack) -> Program:
    function = Function(workload, folder)
    compiled = jax.jit(function.step, donate_argnums=range(len(function.state)))

    def run(*arrays: Array) -> Arrays:
        results: Arrays = compiled(*arrays)
        results[0].block_until_ready()
        return results

    return function.program(run, jnp.array)
