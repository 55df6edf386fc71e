"""PyTorch, eager or compiled, with its own fused layers and optimizers."""

import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..plan import Timed
from .measuring import Clock, HostClock, Times, time_calls
from .models import Models, Problem


class Events:
    def mark(self) -> object:
        (event := torch.cuda.Event(enable_timing=True)).record()
        return event

    def between(self, first: Any, second: Any) -> float:
        second.synchronize()
        return float(first.elapsed_time(second)) / 1e3


class Torch(Models):
    library, nn = torch, torch.nn.functional

    def __init__(self, on_gpu: bool, compiles: bool) -> None:
        self.device, self.compiles, self.can_capture = "cuda" if on_gpu else "cpu", compiles, on_gpu
        self.clock: Clock = Events() if on_gpu else HostClock(lambda: None)
        self.method = (
            f"{torch.__version__}, by {'CUDA events' if on_gpu else 'the clock, on a CPU'}"
        )
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cudnn.benchmark = True
        if on_gpu:
            # A graph cannot be captured from the default stream, and autograd keeps to the stream
            # that it first saw.
            torch.cuda.set_stream(torch.cuda.Stream())

    def array(self, value: Any) -> Any:
        return torch.from_numpy(value).to(self.device)

    def cast(self, x: Any, dtype: Any) -> Any:
        return x.to(dtype)

    def layer(self, *shape: int) -> list[Any]:
        weights, bias = super().layer(*shape)
        if len(shape) == 4:
            weights = weights.permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        return [weights, bias]

    def layer_norm(self, x: Any, gain: Any) -> Any:
        return self.nn.layer_norm(x, gain.shape, gain)

    def gelu(self, x: Any) -> Any:
        return self.nn.gelu(x)

    def affine(self, x: Any, weights: Any, bias: Any) -> Any:
        return torch.addmm(bias, x, weights)

    def convolve(self, x: Any, filters: Any, bias: Any) -> Any:
        y = self.nn.conv2d(x.permute(0, 3, 1, 2), filters, bias, padding=1)
        return self.nn.max_pool2d(self.nn.relu(y), 2).permute(0, 2, 3, 1)

    def normalized_convolution(
        self, x: Any, filters: Any, gain: Any, shift: Any, stride: int
    ) -> Any:
        padding, groups = filters.shape[2] // 2, x.shape[3] // filters.shape[1]
        y = self.nn.conv2d(x.permute(0, 3, 1, 2), filters, None, stride, padding, groups=groups)
        return self.nn.batch_norm(y, None, None, gain, shift, training=True).permute(0, 2, 3, 1)

    def attend(self, q: Any, k: Any, v: Any, is_causal: bool) -> Any:
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
        return self.nn.scaled_dot_product_attention(q, k, v, is_causal=is_causal).transpose(1, 2)

    def step_of(self, problem: Problem) -> Callable[[], Any]:
        def forward(weights: list[Any], *data: Any) -> Any:
            y = problem.forward(weights, *data)
            return self.nn.cross_entropy(y, problem.labels) if problem.optimizer else y

        if self.compiles:
            torch.compiler.reset()
            # The cache is filled while the GPU is busy, so what was tuned then must not be kept.
            options = {"autotune_local_cache": False}
            forward = torch.compile(forward, fullgraph=True, dynamic=False, options=options)
        if not problem.optimizer:
            return lambda: forward(problem.weights, *problem.data)

        weights = [w.requires_grad_() for w in problem.weights]
        if problem.optimizer == "adam":
            on_gpu = self.device == "cuda"
            optimizer = torch.optim.Adam(weights, problem.rate, fused=True, capturable=on_gpu)
        else:
            momentum = 0.9 * (problem.optimizer == "momentum")
            optimizer = torch.optim.SGD(weights, problem.rate, momentum, fused=True)

        def step() -> None:
            optimizer.zero_grad()
            forward(weights, *problem.data).backward()
            optimizer.step()

        return step

    def warm(self, timed: Timed) -> None:
        self.step_of(self.problem_for(timed))()

    def measure(self, timed: Timed) -> Iterator[Times]:
        step = self.step_of(self.problem_for(timed))
        column = "compiled" if self.compiles else "torch"
        yield column, time_calls(step, self.clock, timed.span)
        if not self.can_capture:
            return
        # The whole step as one CUDA graph takes Python out of it, as in dtf.
        graph = torch.cuda.CUDAGraph()
        try:
            with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
                step()
        except RuntimeError:
            traceback.print_exc(file=sys.stderr)
            self.can_capture = False
            self.method += "; a step could not be captured as a graph"
            return
        yield f"{column}+graph", time_calls(graph.replay, self.clock, timed.span)
