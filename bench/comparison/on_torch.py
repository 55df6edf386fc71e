"""Workloads in PyTorch, with its fused ops and optimizers, and images stored channels last."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import torch
from torch.nn import functional

from .ops import Array, Inexpressible, Ops, Parameter, Workload
from .peer import Program, initial_values


class TorchOps(Ops):
    def __init__(self, parameters: list[Array]) -> None:
        self.parameters = iter(parameters)
        self.tanh, self.sigmoid, self.relu = torch.tanh, torch.sigmoid, torch.relu
        self.reshape, self.transpose = torch.reshape, torch.permute
        self.gelu, self.cross_entropy = functional.gelu, functional.cross_entropy

    def parameter(self, wanted: Parameter) -> Array:
        return next(self.parameters)

    def matmul(self, a: Array, b: Array, turn_a: bool = False, turn_b: bool = False) -> Array:
        return (a.T if turn_a else a) @ (b.T if turn_b else b)

    def softmax(self, x: Array) -> Array:
        return x.softmax(-1)

    def layer_norm(self, x: Array, scale: Array) -> Array:
        return functional.layer_norm(x, scale.shape, scale)

    def attend(self, q: Array, k: Array, v: Array, divisor: float) -> Array:
        return functional.scaled_dot_product_attention(q, k, v, scale=1 / divisor)

    def convolve(self, x: Array, kernel: Array, stride: int, groups: int) -> Array:
        # With a stride this pads another side than TensorFlow does, which is the same work.
        return functional.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2, 1, groups)

    def add_bias(self, x: Array, bias: Array) -> Array:
        return x + bias[:, None, None]

    def halve_by_max(self, x: Array) -> Array:
        return functional.max_pool2d(x, 2)

    def flatten(self, x: Array, width: int) -> Array:
        return x.permute(0, 2, 3, 1).reshape(-1, width)


def to_torch(role: str, value: Array) -> Array:
    tensor = torch.from_numpy(value)
    if tensor.ndim == 4:
        tensor = tensor.permute((0, 3, 1, 2) if role == "data" else (3, 2, 0, 1))
        return tensor.clone(memory_format=torch.channels_last)
    return tensor.clone()


def load(workload: Workload, folder: Path, prepare: Callable[[Array], Array]) -> Program:
    if workload.cluster:
        raise Inexpressible("a cluster")
    values = initial_values(folder)
    parameters = [to_torch(role, value) for role, value in values]
    model = prepare(lambda: workload.model(TorchOps(parameters)))
    if not workload.optimizer:
        return Program(model, lambda: [model().numpy()])

    weights = [
        tensor.requires_grad_()
        for tensor, (role, _) in zip(parameters, values, strict=True)
        if role == "weights"
    ]
    rule, rate = workload.optimizer.rule, workload.optimizer.rate
    if rule == "adam":
        optimizer = torch.optim.Adam(weights, rate, fused=True)
    else:
        optimizer = torch.optim.SGD(weights, rate, 0.9 * (rule == "momentum"), fused=True)

    def step() -> None:
        optimizer.zero_grad()
        model().backward()
        optimizer.step()

    def results() -> list[Array]:
        return [(w.permute(2, 3, 1, 0) if w.ndim == 4 else w).detach().numpy() for w in weights]

    return Program(step, results)


def load_eager(workload: Workload, folder: Path, cleanup: ExitStack) -> Program:
    return load(workload, folder, lambda model: model)


def load_compiled(workload: Workload, folder: Path, cleanup: ExitStack) -> Program:
    torch.compiler.reset()
    return load(workload, folder, torch.compile)
