"""Workloads that do not train, as ONNX graphs. Weights are constants, and images NCHW."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from .ops import Array, Inexpressible, Ops, Parameter, Workload
from .peer import Program, initial_values


@dataclass(frozen=True)
class Value:
    ops: "OnnxOps"
    name: str

    def __add__(self, other: "Value") -> "Value":
        return self.ops.node("Add", self, other)

    def __mul__(self, other: "Value") -> "Value":
        return self.ops.node("Mul", self, other)


class OnnxOps(Ops):
    def __init__(self, folder: Path) -> None:
        self.values = iter(initial_values(folder))
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.feeds: dict[str, Array] = {}

    def node(self, op: str, *inputs: Value, **attributes: Any) -> Value:
        name = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, [x.name for x in inputs], [name], **attributes))
        return Value(self, name)

    def constant(self, value: Array) -> Value:
        self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
        return Value(self, self.constants[-1].name)

    def parameter(self, wanted: Parameter) -> Value:
        role, value = next(self.values)
        if value.ndim == 4:
            value = value.transpose((0, 3, 1, 2) if role == "data" else (3, 2, 0, 1)).copy()
        if role != "data":
            return self.constant(value)
        name = f"feed{len(self.feeds)}"
        self.feeds[name] = value
        return Value(self, name)

    def matmul(self, a: Value, b: Value, turn_a: bool = False, turn_b: bool = False) -> Value:
        if turn_a or turn_b:
            return self.node("Gemm", a, b, transA=int(turn_a), transB=int(turn_b))
        return self.node("MatMul", a, b)

    def tanh(self, x: Value) -> Value:
        return self.node("Tanh", x)

    def sigmoid(self, x: Value) -> Value:
        return self.node("Sigmoid", x)

    def softmax(self, x: Value) -> Value:
        return self.node("Softmax", x)

    def gelu(self, x: Value) -> Value:
        return self.node("Gelu", x)

    def layer_norm(self, x: Value, scale: Value) -> Value:
        return self.node("LayerNormalization", x, scale)

    def reshape(self, x: Value, shape: tuple[int, ...]) -> Value:
        return self.node("Reshape", x, self.constant(np.array(shape)))

    def transpose(self, x: Value, order: tuple[int, ...]) -> Value:
        return self.node("Transpose", x, perm=order)

    def attend(self, q: Value, k: Value, v: Value, divisor: float) -> Value:
        scores = self.matmul(q, self.transpose(k, (0, 1, 3, 2)))
        scores = self.node("Div", scores, self.constant(np.array(divisor, np.float32)))
        return self.matmul(self.softmax(scores), v)

    def convolve(self, x: Value, kernel: Value, stride: int, groups: int) -> Value:
        return self.node(
            "Conv", x, kernel, strides=(stride, stride), auto_pad="SAME_UPPER", group=groups
        )


def load(workload: Workload, folder: Path, cleanup: ExitStack) -> Program:
    if workload.cluster or workload.optimizer:
        raise Inexpressible("a cluster, or training")
    ops = OnnxOps(folder)
    output = workload.model(ops).name
    graph = helper.make_graph(
        ops.nodes,
        "workload",
        [
            helper.make_tensor_value_info(n, TensorProto.FLOAT, v.shape)
            for n, v in ops.feeds.items()
        ],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
        ops.constants,
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)])
    session = onnxruntime.InferenceSession(model.SerializeToString())
    binding = session.io_binding()
    for name, value in ops.feeds.items():
        binding.bind_cpu_input(name, value)
    binding.bind_output(output)
    return Program(lambda: session.run_with_iobinding(binding), binding.copy_outputs_to_cpu)
