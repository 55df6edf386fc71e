"""JAX. Each step is one jitted function, which is given its state's buffers."""

import statistics
import sys
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from ..plan import Timed
from .measuring import HostClock, Times, time_calls
from .models import Models, Problem

LOOP_TURNS = 32
NARROW_KINDS = ("matmul_bf16", "transformer_train", "resnet_train", "mobilenet_train", "token")


def update(problem: Problem, count: Any, gradient: Any, w: Any, *slots: Any) -> tuple[Any, ...]:
    if problem.optimizer == "sgd":
        return (w - problem.rate * gradient,)
    if problem.optimizer == "momentum":
        return w - problem.rate * (velocity := 0.9 * slots[0] + gradient), velocity
    mean, square = 0.9 * slots[0] + 0.1 * gradient, 0.999 * slots[1] + 0.001 * gradient**2
    scale = problem.rate * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
    return w - scale * mean / (jnp.sqrt(square) + 1e-8), mean, square


def train_step(problem: Problem, state: Any, labels: Any, *data: Any) -> Any:
    def loss(weights: list[Any]) -> Any:
        logits = problem.forward(weights, *data)
        chosen = jnp.take_along_axis(logits, labels[:, None], -1)[:, 0]
        return (jax.nn.logsumexp(logits, -1) - chosen).mean()

    count, held = state
    gradients = jax.grad(loss)([each[0] for each in held])
    return count + 1, [update(problem, count, gradients[i], *each) for i, each in enumerate(held)]


def first_state(problem: Problem) -> Any:
    slots = ["sgd", "momentum", "adam"].index(problem.optimizer)
    held = [(w, *(jnp.zeros_like(w) for _ in range(slots))) for w in problem.weights]
    return jnp.float32(1), held


def repeat(step: Callable[[Any], Any], state: Any, span: float) -> tuple[list[float], Any]:
    def advance() -> None:
        nonlocal state
        state = step(state)

    return time_calls(advance, HostClock(lambda: jax.block_until_ready(state)), span), state


class Jax(Models):
    library, nn = jnp, jax.nn

    def __init__(self, on_gpu: bool) -> None:
        jax.config.update("jax_platforms", "cuda" if on_gpu else "cpu")
        self.attends_by_cudnn = on_gpu
        self.method = (
            f"{jax.__version__}, by the host's clock around calls that end in block_until_ready"
            + ", on a CPU" * (not on_gpu)
        )

    def array(self, value: Any) -> Any:
        return jnp.asarray(value)

    def cast(self, x: Any, dtype: Any) -> Any:
        return x.astype(dtype)

    def layer_norm(self, x: Any, gain: Any) -> Any:
        return jax.nn.standardize(x, epsilon=1e-5) * gain

    def gelu(self, x: Any) -> Any:
        return jax.nn.gelu(x, approximate=False)

    def affine(self, x: Any, weights: Any, bias: Any) -> Any:
        return x @ weights + bias

    def convolve(self, x: Any, filters: Any, bias: Any) -> Any:
        window, layouts = (1, 2, 2, 1), ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(x, filters, (1, 1), "SAME", dimension_numbers=layouts)
        y = jax.nn.relu(y + bias)
        return jax.lax.reduce_window(y, -jnp.inf, jax.lax.max, window, window, "VALID")

    def normalized_convolution(
        self, x: Any, filters: Any, gain: Any, shift: Any, stride: int
    ) -> Any:
        y = jax.lax.conv_general_dilated(
            x,
            filters,
            (stride, stride),
            [(filters.shape[0] // 2,) * 2] * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            feature_group_count=x.shape[3] // filters.shape[2],
        )
        normal = jax.nn.standardize(y.astype(jnp.float32), (0, 1, 2), epsilon=1e-5)
        return (normal * gain + shift).astype(x.dtype)

    def attend(self, q: Any, k: Any, v: Any, is_causal: bool) -> Any:
        way = "cudnn" if self.attends_by_cudnn and q.dtype == jnp.bfloat16 else "xla"
        return jax.nn.dot_product_attention(q, k, v, is_causal=is_causal, implementation=way)

    def measure(self, timed: Timed) -> Iterator[Times]:
        # The default for f32 is TF32. For bf16, any other setting could cost the tensor cores.
        is_narrow = timed.kind in NARROW_KINDS
        jax.config.update("jax_default_matmul_precision", None if is_narrow else "highest")
        try:
            yield from self.measure_problem(self.problem_for(timed), timed.span)
        except Exception:
            if timed.kind not in ("transformer_train", "token") or not self.attends_by_cudnn:
                raise
            traceback.print_exc(file=sys.stderr)
            self.attends_by_cudnn = False
            self.method += "; cuDNN's attention failed, so XLA's was used"
            yield from self.measure(timed)

    def measure_problem(self, problem: Problem, span: float) -> Iterator[Times]:
        if not problem.optimizer:
            forward = jax.jit(problem.forward)
            yield "jax", repeat(lambda _: forward(problem.weights, *problem.data), None, span)[0]
            return

        step, data = partial(train_step, problem), (problem.labels, *problem.data)
        once = jax.jit(step, donate_argnums=0)
        times, state = repeat(lambda now: once(now, *data), first_state(problem), span)
        yield "jax", times

        # A loop inside the call takes Python out of the step, which matters only to a short one.
        def loop(start: Any, *given: Any) -> Any:
            return jax.lax.fori_loop(0, LOOP_TURNS, lambda _, now: step(now, *given), start)

        if statistics.median(times) < 1e-3:
            many = jax.jit(loop, donate_argnums=0)
            times, _ = repeat(lambda now: many(now, *data), state, span)
            yield "jax+loop", [seconds / LOOP_TURNS for seconds in times]
