"""Times whole runs of two frozen graphs: compiling them, and from the cache."""

import os
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import TOOLS, median_seconds, verdict
from numpy.typing import NDArray

FLOAT = 1
Setting = str | bool | float | list[int]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    """One field of a protocol buffer."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def encode(value: Setting) -> bytes:
    if isinstance(value, list):
        return field(1, b"".join(field(3, each) for each in value))
    if isinstance(value, float):
        return varint(4 << 3 | 5) + struct.pack("<f", value)
    return field(2 if isinstance(value, str) else 5, value)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[bytes] = []
        self.random = np.random.default_rng(0)
        self.add("Placeholder", [], {"dtype": field(6, FLOAT)})

    def add(self, op: str, inputs: list[str], attributes: dict[str, bytes]) -> str:
        name = f"n{len(self.nodes)}"
        parts = [field(1, name), field(2, op), *(field(3, each) for each in inputs)]
        parts += [field(5, field(1, key) + field(2, value)) for key, value in attributes.items()]
        self.nodes.append(field(1, b"".join(parts)))
        return name

    def op(self, op: str, *inputs: str, **settings: Setting) -> str:
        return self.add(op, list(inputs), {key: encode(value) for key, value in settings.items()})

    def values(self, *shape: int) -> NDArray[np.float32]:
        return self.random.uniform(0, 0.1, shape).astype(np.float32)

    def weights(self, *shape: int) -> str:
        dims = b"".join(field(2, field(1, size)) for size in shape)
        tensor = field(1, FLOAT) + field(2, dims) + field(4, self.values(*shape).tobytes())
        return self.add("Const", [], {"value": field(8, tensor)})


def small(graph: Graph) -> tuple[str, list[int]]:
    logits = graph.op("MatMul", graph.op("Tanh", "n0"), graph.weights(20, 10))
    return graph.op("Softmax", graph.op("BiasAdd", logits, graph.weights(10))), [8, 20]


def mobilenet(graph: Graph) -> tuple[str, list[int]]:
    """MobileNet v1 at a quarter of its width, for 128 by 128 pixels, with random weights."""

    def layer(op: str, x: str, shape: list[int], stride: int) -> str:
        y = graph.op(op, x, graph.weights(*shape), strides=[1, stride, stride, 1], padding="SAME")
        statistics = [graph.weights(shape[3] if op == "Conv2D" else shape[2]) for _ in range(4)]
        return graph.op("Relu6", graph.op("FusedBatchNormV3", y, *statistics, is_training=False))

    x, channels = layer("Conv2D", "n0", [3, 3, 3, 8], 2), 8
    for wider in [16, 32, 32, 64, 64, *[128] * 6, 256, 256]:
        x = layer("DepthwiseConv2dNative", x, [3, 3, channels, 1], 2 if wider > channels > 8 else 1)
        x, channels = layer("Conv2D", x, [1, 1, channels, wider], 1), wider
    x = graph.op("AvgPool", x, ksize=[1, 4, 4, 1], strides=[1, 1, 1, 1], padding="VALID")
    logits = graph.op(
        "MatMul", graph.op("Squeeze", x, squeeze_dims=[1, 2]), graph.weights(channels, 1001)
    )
    return graph.op("Softmax", logits), [1, 128, 128, 3]


def main() -> int:
    passed = True
    for build, limit in [(small, 0.5), (mobilenet, 5)]:
        with tempfile.TemporaryDirectory() as folder:
            graph = Graph()
            fetch, shape = build(graph)
            Path(folder, "graph.pb").write_bytes(b"".join(graph.nodes))
            np.save(Path(folder, "x.npy"), graph.values(*shape))
            arguments = [f"{folder}/graph.pb", f"--feed=n0={folder}/x.npy", f"--fetch={fetch}"]
            for how, cache, most in [("compiled", "", limit), ("cached", f"{folder}/cache", 0.15)]:
                os.environ["DTF_CACHE_DIR"] = cache
                seconds, _ = median_seconds(TOOLS / "dtf-run", *arguments)
                passed &= verdict(f"{build.__name__}, {how}", seconds, most, "s")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
