#!/usr/bin/env python3
"""Checks dtf's results on this machine's GPU, and times it beside cuBLAS, PyTorch and JAX.

It needs the NVIDIA driver, cuBLAS and NumPy. It writes report.json beside itself, and exits with 1
if a result is wrong. All products are in full f32.
"""

from __future__ import annotations

import argparse
import ctypes
import importlib
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
BEGAN = time.monotonic()
BUDGET_SECONDS = 450
# By the bits of the program's element type; bf16 counts as 8.
TOLERANCES = {8: 3e-2, 16: 4e-3, 32: 2e-4, 64: 1e-11}


def seconds_left() -> float:
    return max(BUDGET_SECONDS - (time.monotonic() - BEGAN), 0.01)


def library_path() -> str:
    """The caller's own folders, then the Toolkit's, then those of NVIDIA's wheels."""
    wheels = [str(lib) for root in sys.path if root for lib in Path(root).glob("nvidia/*/lib")]
    return ":".join(
        filter(None, [os.environ.get("LD_LIBRARY_PATH"), "/usr/local/cuda/lib64", *wheels])
    )


class Runtime:
    def __init__(self) -> None:
        root = HERE / "runtime"
        shutil.unpack_archive(HERE / "runtime.tar.gz", root)
        path = f"{root / 'lib'}:{library_path()}"
        self.environment = {**os.environ, "LD_LIBRARY_PATH": path}
        self.command = [str(root / "bin/dtf-run")]
        if self.run("--version").returncode != 0:
            # This machine's C library is older than the one that the runtime was built on.
            libc = root / "lib/libc"
            self.command[:0] = [
                str(libc / "ld-linux-x86-64.so.2"),
                "--library-path",
                f"{libc}:{path}",
            ]

    def run(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=seconds_left()
        )

    def seconds(self, bundle: Path, steps: int) -> float:
        began = time.monotonic()
        done = self.run(bundle, f"--steps={steps}")
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip())
        return time.monotonic() - began


def difference(name: str, got: Any, want: Any, bits: int) -> str:
    if got.shape != want.shape or got.dtype != want.dtype:
        return f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    same = got == want
    if want.dtype.kind == "f":
        sizes = np.abs(want[np.isfinite(want)].astype(float))
        slack = TOLERANCES[bits] * (float(np.median(sizes)) if sizes.size else 0)
        same = np.isclose(
            got.astype(float), want.astype(float), TOLERANCES[bits], slack + 1e-37, True
        )
    if np.all(same):
        return ""
    at = tuple(int(i) for i in np.argwhere(~np.asarray(same))[0])
    return f"{name}{list(at)} is {got[at]}, not {want[at]}"


def without_device(message: str) -> str:
    return re.sub(r"device:[CG]PU:\d+", "", message).strip()


def check(runtime: Runtime, name: str, case: dict[str, Any]) -> str:
    """Returns what is wrong, if anything."""
    folder = HERE / "cases" / name
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "results.npz")
        feeds = [f"--feed={file}" for file in folder.glob("feeds.npz")]
        done = runtime.run(
            folder / "check.dtfb", *feeds, f"--steps={case['steps']}", f"--output={output}"
        )
        if done.returncode != bool(case["error"]) or without_device(done.stderr) != case["error"]:
            return f"exit status {done.returncode}: {done.stderr.strip()}"
        if case["error"]:
            return ""
        with np.load(output) as got, np.load(folder / "expected.npz") as want:
            found = [
                difference(key, got[key], want[key], bits) for key, bits in case["bits"].items()
            ]
        return "; ".join([problem for problem in found if problem][:5])


def time_dtf(runtime: Runtime, name: str, steps: int, span: float) -> float:
    """The difference between a long run and a short one, which cancels the start."""
    bundle = HERE / "cases" / name / "time.dtfb"
    short = min(runtime.seconds(bundle, 2) for _ in range(3))
    while True:
        took = runtime.seconds(bundle, 2 + steps) - short
        # A slow start alone can make one run look long enough.
        if took >= span and (took := min(took, runtime.seconds(bundle, 2 + steps) - short)) >= span:
            return took / steps
        steps = int(steps * 1.5 * span / max(took, span / 3))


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


def serve_as_peer(name: str, plan: dict[str, Any]) -> None:
    """Prints a line for each workload as it goes, so that a late failure loses no earlier time."""
    peer = None if name == "bare" else {"torch": Torch, "jax": Jax}[name](not plan["is_small"])
    for workload, about in plan["workloads"].items():
        if peer or about["kind"] in ("matmul", "stream"):
            seconds = (peer.measure if peer else time_bare)(
                about["kind"], about["sizes"], plan["span"]
            )
            print("time", workload, seconds, flush=True)


def time_peer(name: str, limit: float) -> dict[str, float]:
    """Each has a process of its own, since JAX takes most of the GPU's memory."""
    if name != "bare" and not importlib.util.find_spec(name):
        print(f"{name} is not installed")
        return {}
    environment = {**os.environ, **({"LD_LIBRARY_PATH": library_path()} if name == "bare" else {})}
    command = [sys.executable, __file__, f"--peer={name}"]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            said, complaint = process.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            process.kill()
            said, complaint = process.communicate()[0], "it ran out of time"
    if process.returncode != 0:
        print(f"{name} stopped: {complaint.strip()[-300:]}")
    return {key: float(seconds) for key, seconds in re.findall(r"^time (\S+) (\S+)$", said, re.M)}


def print_times(times: dict[str, dict[str, float]], plan: dict[str, Any]) -> None:
    own, bare = times["dtf"], times["bare"]
    print(f"\n{'ms for a step':18}{'dtf':>12}{'torch':>12}{'jax':>12}")
    for name in plan["workloads"]:
        cells = [
            f"{times[who][name] * 1e3:.4f}" if name in times[who] else "-"
            for who in ("dtf", "torch", "jax")
        ]
        print(f"{name:18}" + "".join(f"{cell:>12}" for cell in cells))
    if "matmul" in own and "matmul" in bare:
        print(
            f"matmul: {bare['matmul'] / own['matmul']:.2f} of a bare cuBLAS call's speed; the target is 0.95"
        )
    # The kernel moves three matrices, and a copy two.
    if "stream" in own and "stream" in bare:
        print(
            f"stream: {1.5 * bare['stream'] / own['stream']:.2f} of a copy's bandwidth; the target is 0.80"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-timing", action="store_true", help="only check the results")
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    plan = json.loads((HERE / "plan.json").read_text())
    if arguments.peer:
        serve_as_peer(arguments.peer, plan)
        return 0

    runtime = Runtime()
    listed = runtime.run("--list-devices")
    print(devices := listed.stdout + listed.stderr, end="")
    gpus = listed.stdout.count("device:GPU:")
    if gpus == 0:
        return 1
    if plan["is_small"] or "stand-in" in devices:
        print("This is a rehearsal: its times say nothing about a GPU.")

    def attempt(name: str) -> str:
        try:
            return check(runtime, name, plan["cases"][name])
        except subprocess.TimeoutExpired:
            return "it ran out of time"

    names = [name for name, case in plan["cases"].items() if case["gpus"] <= gpus]
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        wrong = {names[i]: problem for i, problem in enumerate(pool.map(attempt, names)) if problem}
    print(*(f"WRONG {name}: {problem}\n" for name, problem in wrong.items()), sep="", end="")
    print(
        f"{len(names) - len(wrong)} right, {len(wrong)} wrong, {len(plan['cases']) - len(names)} need more GPUs"
    )

    times: dict[str, dict[str, float]] = {"dtf": {}}
    if not arguments.no_timing:
        for name, about in plan["workloads"].items():
            try:
                times["dtf"][name] = time_dtf(runtime, name, about["steps"], 2 * plan["span"])
            except (RuntimeError, subprocess.TimeoutExpired) as problem:
                print(f"{name} could not be timed: {problem}")
        for left, name in ((3, "bare"), (2, "torch"), (1, "jax")):
            times[name] = time_peer(name, seconds_left() / left)
        print_times(times, plan)
    (HERE / "report.json").write_text(
        json.dumps({"devices": devices, "wrong": wrong, "seconds": times}, indent=1)
    )
    print(f"This took {time.monotonic() - BEGAN:.0f} s.")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
