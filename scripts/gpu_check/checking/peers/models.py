"""The workloads of workloads.py, over what PyTorch and JAX have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..plan import Timed

Sizes = dict[str, int]
NUMBERS = np.random.default_rng(0)


def normal_numbers(*shape: int) -> Any:
    """They repeat after a million, since drawing more takes seconds."""
    count = min(math.prod(shape), 1_000_003)
    return np.resize(NUMBERS.standard_normal(count, np.float32), shape)


@dataclass
class Problem:
    # Takes the weights, which in training are all f32, and then the data.
    forward: Callable[..., Any]
    data: list[Any]
    weights: list[Any]
    # With one, `forward` gives logits, and a step trains the weights on their cross-entropy.
    optimizer: str = ""
    rate: float = 0
    labels: Any = None


class Models(ABC):
    """Each public method that takes sizes is a kind of workload."""

    # What they have under the same names, such as `tanh`, and `relu`.
    library: Any
    nn: Any

    @abstractmethod
    def array(self, value: Any) -> Any: ...

    @abstractmethod
    def cast(self, x: Any, dtype: Any) -> Any: ...

    @abstractmethod
    def layer_norm(self, x: Any, gain: Any) -> Any: ...

    @abstractmethod
    def gelu(self, x: Any) -> Any: ...

    @abstractmethod
    def affine(self, x: Any, weights: Any, bias: Any) -> Any: ...

    @abstractmethod
    def convolve(self, x: Any, filters: Any, bias: Any) -> Any:
        """With its ReLU and its pool."""

    @abstractmethod
    def normalized_convolution(
        self, x: Any, filters: Any, gain: Any, shift: Any, stride: int
    ) -> Any:
        """With its batch norm. It is depthwise if the filters have one input channel."""

    @abstractmethod
    def attend(self, q: Any, k: Any, v: Any, is_causal: bool) -> Any:
        """All are [batch, length, heads, width of a head]."""

    def problem_for(self, timed: Timed) -> Problem:
        problem: Problem = getattr(self, timed.kind)(timed.sizes)
        return problem

    def normal(self, *shape: int, scale: float = 1.0) -> Any:
        return self.array(normal_numbers(*shape) * np.float32(scale))

    def layer(self, *shape: int) -> list[Any]:
        scale = math.prod(shape[:-1]) ** -0.5
        return [self.normal(*shape, scale=scale), self.normal(shape[-1], scale=0.0)]

    def dense(self, x: Any, weights: Any, bias: Any) -> Any:
        return self.affine(x, self.cast(weights, x.dtype), self.cast(bias, x.dtype))

    def squares(self, s: Sizes) -> list[Any]:
        return [self.normal(s["n"], s["n"]) for _ in range(2)]

    def mix(self, x: Any, y: Any) -> Any:
        return self.library.tanh(x) * y + self.nn.sigmoid(x)

    def labels(self, count: int, classes: int) -> Any:
        return self.array(NUMBERS.integers(0, classes, count))

    def matmul(self, s: Sizes) -> Problem:
        return Problem(lambda _, a, b: a @ b, self.squares(s), [])

    def matmul_bf16(self, s: Sizes) -> Problem:
        data = [self.cast(x, self.library.bfloat16) for x in self.squares(s)]
        return Problem(lambda _, a, b: a @ b, data, [])

    def matmul_sum(self, s: Sizes) -> Problem:
        return Problem(lambda _, a, b: a @ a + b @ b, self.squares(s), [])

    def stream(self, s: Sizes) -> Problem:
        return Problem(lambda _, x, y: self.mix(x, y), self.squares(s), [])

    def elementwise(self, s: Sizes) -> Problem:
        def forward(w: list[Any], x: Any, y: Any) -> Any:
            return self.nn.softmax(self.layer_norm(self.mix(x, y), w[0]), -1)

        return Problem(forward, self.squares(s), [self.normal(s["n"])])

    def classifier(self, x: Any, weights: list[Any], optimizer: str, rate: float) -> Problem:
        def forward(w: list[Any], h: Any) -> Any:
            for i in range(0, len(w) - 2, 2):
                if h.ndim == 4:
                    h = self.convolve(h, w[i], w[i + 1])
                else:
                    h = self.nn.relu(self.dense(h, w[i], w[i + 1]))
            return self.dense(h.reshape(h.shape[0], -1), w[-2], w[-1])

        return Problem(forward, [x], weights, optimizer, rate, self.labels(len(x), 10))

    def softmax_train(self, s: Sizes) -> Problem:
        x = self.normal(s["batch"], s["inputs"])
        return self.classifier(x, self.layer(s["inputs"], 10), "sgd", 0.01)

    def mlp_train(self, s: Sizes) -> Problem:
        x, width = self.normal(s["batch"], s["inputs"]), s["width"]
        weights = self.layer(s["inputs"], width) + self.layer(width, width) + self.layer(width, 10)
        return self.classifier(x, weights, "adam", 1e-6)

    def cnn_train(self, s: Sizes) -> Problem:
        x, width, weights = self.normal(s["batch"], s["side"], s["side"], 3), s["width"], []
        for before, after in ((3, width), (width, 2 * width), (2 * width, 4 * width)):
            weights += self.layer(3, 3, before, after)
        weights += self.layer((s["side"] // 8) ** 2 * 4 * width, 10)
        return self.classifier(x, weights, "momentum", 1e-5)

    def image_classifier(
        self,
        s: Sizes,
        inner: Callable[[int, int], int],
        is_depthwise: bool,
        bend: Callable[[Any], Any],
    ) -> Problem:
        """`inner` gives a block's channels from those of its input and its output."""
        narrow, channels, weights = self.library.bfloat16, s["width"], []
        images = self.cast(self.normal(s["batch"], s["side"], s["side"], channels), narrow)
        for factor in [1, 2] * s["stages"]:
            before, channels = channels, factor * channels
            wide = inner(before, channels)
            for shape in (
                (1, 1, before, wide),
                (3, 3, 1 if is_depthwise else wide, wide),
                (1, 1, wide, channels),
            ):
                filters, shift = self.layer(*shape)
                weights += [filters, self.normal(shape[-1]), shift]
        weights += self.layer(channels, 10)

        def forward(w: list[Any], x: Any) -> Any:
            def layer(h: Any, at: int, stride: int = 1) -> Any:
                return self.normalized_convolution(
                    h, self.cast(w[at], narrow), w[at + 1], w[at + 2], stride
                )

            def block(h: Any, at: int, stride: int) -> Any:
                return layer(bend(layer(bend(layer(h, at)), at + 3, stride)), at + 6)

            for at in range(0, len(w) - 2, 18):
                x = block(x + block(x, at, 1), at + 9, 2)
            return self.cast(self.dense(x.mean((1, 2)), w[-2], w[-1]), self.library.float32)

        return Problem(forward, [images], weights, "momentum", 1e-5, self.labels(s["batch"], 10))

    def resnet_train(self, s: Sizes) -> Problem:
        return self.image_classifier(s, lambda _, outputs: outputs // 4, False, self.nn.relu)

    def mobilenet_train(self, s: Sizes) -> Problem:
        return self.image_classifier(s, lambda inputs, _: 6 * inputs, True, self.nn.relu6)

    def token(self, s: Sizes) -> Problem:
        narrow, width, heads, layers = self.library.bfloat16, s["width"], s["heads"], []
        cache = (1, s["length"], heads, width // heads)
        for _ in range(s["layers"]):
            shapes = [(width, width)] * 2 + [(width, 4 * width), (4 * width, width)]
            layers.append(
                [self.normal(width), self.normal(width)]
                + [self.cast(self.normal(*cache), narrow) for _ in range(2)]
                + [self.cast(self.layer(*shape)[0], narrow) for shape in shapes]
            )

        def forward(stack: list[Any], x: Any) -> Any:
            for first_gain, second_gain, k, v, query, output, up, down in stack:
                q = (self.cast(self.layer_norm(x, first_gain), narrow) @ query).reshape(
                    1, 1, heads, -1
                )
                x = x + self.attend(q, k, v, False).reshape(1, width) @ output
                x = x + self.nn.relu(self.cast(self.layer_norm(x, second_gain), narrow) @ up) @ down
            return x

        return Problem(forward, [self.normal(1, width)], layers)

    def encoder(self, s: Sizes, dtype: Any, is_causal: bool) -> Problem:
        batch, length, width, heads = s["batch"], s["length"], s["width"], s["heads"]
        data, weights = [self.normal(batch * length, width)], []
        for _ in range(s["layers"]):
            weights.append(self.normal(width))
            for _ in range(4):
                weights += self.layer(width, width)
            weights.append(self.normal(width))
            weights += self.layer(width, 4 * width) + self.layer(4 * width, width)
        count = len(weights) // s["layers"]

        def forward(stack: list[Any], x: Any) -> Any:
            for start in range(0, len(stack), count):
                w = stack[start : start + count]
                h = self.cast(self.layer_norm(x, w[0]), dtype)
                q, k, v = (
                    self.dense(h, w[i], w[i + 1]).reshape(batch, length, heads, -1)
                    for i in (1, 3, 5)
                )
                x = x + self.dense(self.attend(q, k, v, is_causal).reshape(-1, width), w[7], w[8])
                h = self.dense(self.cast(self.layer_norm(x, w[9]), dtype), w[10], w[11])
                x = x + self.dense(self.gelu(h), w[12], w[13])
            return x

        return Problem(forward, data, weights)

    def transformer(self, s: Sizes) -> Problem:
        return self.encoder(s, self.library.float32, is_causal=False)

    def transformer_train(self, s: Sizes) -> Problem:
        narrow = self.library.bfloat16
        body = self.encoder(s, narrow, is_causal=True)
        weights = [*body.weights, self.normal(s["width"]), *self.layer(s["width"], s["classes"])]

        def forward(w: list[Any], x: Any) -> Any:
            h = self.cast(self.layer_norm(body.forward(w[:-3], x), w[-3]), narrow)
            return self.cast(self.dense(h, w[-2], w[-1]), self.library.float32)

        labels = self.labels(s["batch"] * s["length"], s["classes"])
        return Problem(forward, body.data, weights, "adam", 1e-6, labels)
