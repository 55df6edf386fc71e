"""Times the workloads of plan.json on one peer: bare cuBLAS, PyTorch or JAX. check.py runs it."""

from __future__ import annotations

import ctypes
import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def time_calls(call: Callable[[], object], wait: Callable[[], object], span: float) -> float:
    def measure(count: int) -> float:
        began = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return time.perf_counter() - began

    measure(3)
    count = 3
    while (took := measure(count)) < span / 3:
        count *= 3
    return min(took, measure(count)) / count


def time_bare(kind: str, sizes: dict[str, int], span: float) -> float:
    """One cuBLAS product, or a copy of one matrix."""
    driver, n = ctypes.CDLL("libcuda.so.1"), sizes["n"]
    length = ctypes.c_size_t(4 * n * n)

    def call(function: Any, *arguments: object) -> None:
        if code := function(*arguments):
            raise RuntimeError(f"{function.__name__} gave {code}")

    def make(function: Any, *arguments: object) -> ctypes.c_void_p:
        call(function, ctypes.byref(handle := ctypes.c_void_p()), *arguments)
        return handle

    call(driver.cuInit, 0)
    call(driver.cuCtxSetCurrent, make(driver.cuDevicePrimaryCtxRetain, 0))
    stream, pinned = make(driver.cuStreamCreate, 1), make(driver.cuMemHostAlloc, length, 0)
    # Random numbers draw more power than zeros, and so run at other clocks.
    numbers = np.random.default_rng(0).standard_normal(n * n, np.float32)
    ctypes.memmove(pinned, numbers.ctypes.data, length.value)
    a, b, c = (make(driver.cuMemAlloc_v2, length) for _ in range(3))
    for matrix in (a, b):
        call(driver.cuMemcpyHtoDAsync_v2, matrix, pinned, length, stream)
    work: tuple[Any, ...] = (driver.cuMemcpyDtoDAsync_v2, c, a, length, stream)
    if kind == "matmul":
        try:
            blas = ctypes.CDLL("libcublas.so.13")
        except OSError:
            blas = ctypes.CDLL("libcublas.so.12")
        call(blas.cublasSetStream_v2, handle := make(blas.cublasCreate_v2), stream)
        one, zero = ctypes.byref(ctypes.c_float(1)), ctypes.byref(ctypes.c_float(0))
        work = (blas.cublasSgemm_v2, handle, 0, 0, n, n, n, one, a, n, b, n, zero, c, n)
    return time_calls(lambda: call(*work), lambda: call(driver.cuStreamSynchronize, stream), span)


class Peer:
    """The workloads, over what PyTorch and JAX have in common."""

    library: Any
    nn: Any

    def __init__(self) -> None:
        self.numbers = np.random.default_rng(0)

    def array(self, value: Any) -> Any:
        raise NotImplementedError

    def layer_norm(self, x: Any, gain: Any) -> Any:
        raise NotImplementedError

    def convolve(self, x: Any, filters: Any, bias: Any) -> Any:
        """With its ReLU and its pool."""
        raise NotImplementedError

    def dense(self, x: Any, weights: Any, bias: Any) -> Any:
        raise NotImplementedError

    def time(self, forward: Any, inputs: list[Any], span: float) -> float:
        raise NotImplementedError

    def time_training(
        self, forward: Any, x: Any, weights: list[Any], rule: str, rate: float, span: float
    ) -> float:
        raise NotImplementedError

    def normal(self, *shape: int, scale: float = 1.0) -> Any:
        return self.array(self.numbers.standard_normal(shape, np.float32) * scale)

    def layer(self, *shape: int) -> list[Any]:
        scale = float(np.prod(shape[:-1])) ** -0.5
        return [self.normal(*shape, scale=scale), self.normal(shape[-1], scale=0.0)]

    def measure(self, kind: str, s: dict[str, int], span: float) -> float:
        if kind == "transformer":
            return self.measure_transformer(s, span)
        if kind.endswith("_train"):
            return self.measure_training(kind, s, span)

        def mixed(x: Any, y: Any, _: Any) -> Any:
            return self.library.tanh(x) * y + self.nn.sigmoid(x)

        forward = {
            "matmul": lambda a, b, _: a @ b,
            "matmul_sum": lambda a, b, _: a @ a + b @ b,
            "stream": mixed,
            "elementwise": lambda x, y, g: self.nn.softmax(self.layer_norm(mixed(x, y, g), g), -1),
        }[kind]
        n = s["n"]
        return self.time(forward, [self.normal(n, n), self.normal(n, n), self.normal(n)], span)

    def measure_training(self, kind: str, s: dict[str, int], span: float) -> float:
        batch, width = s["batch"], s.get("width", 0)
        x = self.normal(batch, 784)
        weights, rule, rate = self.layer(784, 10), "sgd", 0.01
        if kind == "mlp_train":
            weights = self.layer(784, width) + self.layer(width, width) + self.layer(width, 10)
            rule, rate = "adam", 1e-6
        if kind == "cnn_train":
            x, weights = self.normal(batch, s["side"], s["side"], 3), []
            for before, after in ((3, width), (width, 2 * width), (2 * width, 4 * width)):
                weights += self.layer(3, 3, before, after)
            weights += self.layer((s["side"] // 8) ** 2 * 4 * width, 10)
            rule, rate = "momentum", 1e-5

        def forward(w: list[Any], h: Any) -> Any:
            for i in range(0, len(w) - 2, 2):
                h = (
                    self.convolve(h, *w[i : i + 2])
                    if h.ndim == 4
                    else self.nn.relu(self.dense(h, *w[i : i + 2]))
                )
            return self.dense(h.reshape(batch, -1), *w[-2:])

        return self.time_training(forward, x, weights, rule, rate, span)

    def measure_transformer(self, s: dict[str, int], span: float) -> float:
        batch, length, width = s["batch"], s["length"], s["width"]
        shapes = [(width, width)] * 4 + [(width, 4 * width), (4 * width, width)]
        layers = [
            ([self.layer(*shape) for shape in shapes], self.normal(width), self.normal(width))
            for _ in range(s["layers"])
        ]

        def forward(x: Any, stack: Any) -> Any:
            for w, first, second in stack:
                h = self.layer_norm(x, first)
                q, k, v = (
                    self.dense(h, *w[i]).reshape(batch, length, 4, -1).swapaxes(1, 2)
                    for i in range(3)
                )
                mixed = self.nn.softmax(q @ k.swapaxes(2, 3) / 8.0, -1) @ v
                x = x + self.dense(mixed.swapaxes(1, 2).reshape(-1, width), *w[3])
                h = self.dense(self.layer_norm(x, second), *w[4])
                x = x + self.dense(self.gelu(h), *w[5])
            return x

        return self.time(forward, [self.normal(batch * length, width), layers], span)

    def gelu(self, x: Any) -> Any:
        return self.nn.gelu(x)


class Torch(Peer):
    """Eager, with its own fused layers and optimizers."""

    def __init__(self, on_gpu: bool) -> None:
        super().__init__()
        self.library = importlib.import_module("torch")
        self.nn, self.device = self.library.nn.functional, "cuda" if on_gpu else "cpu"
        self.library.backends.cudnn.allow_tf32 = False
        self.library.backends.cudnn.benchmark = True
        self.wait = self.library.cuda.synchronize if on_gpu else lambda: None

    def array(self, value: Any) -> Any:
        return self.library.from_numpy(value).to(self.device)

    def layer(self, *shape: int) -> list[Any]:
        weights, bias = super().layer(*shape)
        if len(shape) == 4:
            weights = weights.permute(3, 2, 0, 1).contiguous(
                memory_format=self.library.channels_last
            )
        return [weights, bias]

    def layer_norm(self, x: Any, gain: Any) -> Any:
        return self.nn.layer_norm(x, gain.shape, gain)

    def convolve(self, x: Any, filters: Any, bias: Any) -> Any:
        y = self.nn.conv2d(x.permute(0, 3, 1, 2), filters, bias, padding=1)
        return self.nn.max_pool2d(self.nn.relu(y), 2).permute(0, 2, 3, 1)

    def dense(self, x: Any, weights: Any, bias: Any) -> Any:
        return self.library.addmm(bias, x, weights)

    def time(self, forward: Any, inputs: list[Any], span: float) -> float:
        return time_calls(lambda: forward(*inputs), self.wait, span)

    def time_training(
        self, forward: Any, x: Any, weights: list[Any], rule: str, rate: float, span: float
    ) -> float:
        labels, optim = self.array(self.numbers.integers(0, 10, len(x))), self.library.optim
        weights = [w.requires_grad_() for w in weights]
        if rule == "adam":
            optimizer = optim.Adam(weights, rate, fused=True)
        else:
            optimizer = optim.SGD(weights, rate, momentum=0.9 * (rule == "momentum"), fused=True)

        def step() -> None:
            optimizer.zero_grad()
            self.nn.cross_entropy(forward(weights, x), labels).backward()
            optimizer.step()

        return time_calls(step, self.wait, span)


class Jax(Peer):
    """Each step is one jitted function, which is given its state's buffers."""

    def __init__(self, on_gpu: bool) -> None:
        super().__init__()
        self.jax: Any = importlib.import_module("jax")
        self.jax.config.update("jax_platforms", "cuda" if on_gpu else "cpu")
        self.jax.config.update("jax_default_matmul_precision", "highest")
        self.library, self.nn = self.jax.numpy, self.jax.nn

    def array(self, value: Any) -> Any:
        return self.library.asarray(value)

    def layer_norm(self, x: Any, gain: Any) -> Any:
        return (
            (x - x.mean(-1, keepdims=True))
            * self.jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)
            * gain
        )

    def convolve(self, x: Any, filters: Any, bias: Any) -> Any:
        lax, window = self.jax.lax, (1, 2, 2, 1)
        y = lax.conv_general_dilated(
            x, filters, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        return lax.reduce_window(self.nn.relu(y + bias), -np.inf, lax.max, window, window, "VALID")

    def dense(self, x: Any, weights: Any, bias: Any) -> Any:
        return x @ weights + bias

    def gelu(self, x: Any) -> Any:
        return self.nn.gelu(x, approximate=False)

    def repeat(self, step: Callable[[Any], Any], state: Any, span: float) -> float:
        def advance() -> None:
            nonlocal state
            state = step(state)

        return time_calls(advance, lambda: self.jax.block_until_ready(state), span)

    def time(self, forward: Any, inputs: list[Any], span: float) -> float:
        compiled = self.jax.jit(forward)
        return self.repeat(lambda _: compiled(*inputs), None, span)

    def time_training(
        self, forward: Any, x: Any, weights: list[Any], rule: str, rate: float, span: float
    ) -> float:
        def loss(w: list[Any], batch: Any, labels: Any) -> Any:
            return (
                -(self.nn.log_softmax(forward(w, batch)) * self.nn.one_hot(labels, 10))
                .sum(-1)
                .mean()
            )

        def update(count: Any, gradient: Any, w: Any, *slots: Any) -> tuple[Any, ...]:
            if rule == "sgd":
                return (w - rate * gradient,)
            if rule == "momentum":
                return w - rate * (velocity := 0.9 * slots[0] + gradient), velocity
            mean, square = 0.9 * slots[0] + 0.1 * gradient, 0.999 * slots[1] + 0.001 * gradient**2
            scale = rate * (1 - 0.999**count) ** 0.5 / (1 - 0.9**count)
            return w - scale * mean / (square**0.5 + 1e-8), mean, square

        def step(state: Any, *data: Any) -> Any:
            count, held = state
            gradients = self.jax.grad(loss)([each[0] for each in held], *data)
            return count + 1, [update(count, gradients[i], *each) for i, each in enumerate(held)]

        slots = ["sgd", "momentum", "adam"].index(rule)
        start = [(w, *(self.library.zeros_like(w) for _ in range(slots))) for w in weights]
        compiled, truth = (
            self.jax.jit(step, donate_argnums=0),
            self.array(self.numbers.integers(0, 10, len(x))),
        )
        return self.repeat(
            lambda state: compiled(state, x, truth), (self.array(np.float32(1)), start), span
        )


def time_workloads(name: str, plan: dict[str, Any]) -> None:
    """Prints a line for each workload as it goes, so that a late failure loses no earlier time."""
    peer = None if name == "bare" else {"torch": Torch, "jax": Jax}[name](not plan["is_small"])
    for workload, about in plan["workloads"].items():
        if peer or about["kind"] in ("matmul", "stream"):
            seconds = (peer.measure if peer else time_bare)(
                about["kind"], about["sizes"], plan["span"]
            )
            print("time", workload, seconds, flush=True)


if __name__ == "__main__":
    time_workloads(sys.argv[1], json.loads(Path(__file__).with_name("plan.json").read_text()))
