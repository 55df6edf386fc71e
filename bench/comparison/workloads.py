"""The models. Inputs live in variables or come from random ops, so a step needs no feed."""

import functools
import itertools

from .ops import Array, Ops, Optimizer, Workload


def dense(ops: Ops, x: Array, inputs: int, outputs: int) -> Array:
    return ops.matmul(x, ops.weights(inputs, outputs)) + ops.filled(outputs, 0)


def matmul_sum(ops: Ops) -> Array:
    a, b = ops.data(2048, 2048), ops.data(2048, 2048)
    return ops.matmul(a, a) + ops.matmul(b, b)


def elementwise(ops: Ops) -> Array:
    x, y = ops.data(2048, 2048), ops.data(2048, 2048)
    return ops.softmax(ops.layer_norm(ops.tanh(x) * y + ops.sigmoid(x), ops.filled(2048, 1)))


def classifier(ops: Ops, batch: int, hidden: tuple[int, ...]) -> Array:
    x, widths = ops.data(batch, 784), (784, *hidden)
    for inputs, outputs in itertools.pairwise(widths):
        x = ops.relu(dense(ops, x, inputs, outputs))
    return ops.cross_entropy(dense(ops, x, widths[-1], 10), ops.labels(batch, 10))


def classifier_training(
    batch: int, hidden: tuple[int, ...], optimizer: Optimizer, cluster: dict[str, int]
) -> Workload:
    sizes = [a * b for a, b in itertools.pairwise((784, *hidden, 10))]
    return Workload(
        functools.partial(classifier, batch=batch, hidden=hidden),
        optimizer,
        cluster,
        # The first layer's input needs no gradient.
        flops=2 * batch * (3 * sum(sizes) - sizes[0]),
        round_trips=2 if cluster else 0,
    )


def cnn(ops: Ops) -> Array:
    x = ops.data(32, 32, 32, 3)
    for inputs, outputs in itertools.pairwise((3, 32, 64, 128)):
        x = ops.convolve(x, ops.weights(3, 3, inputs, outputs), 1, 1)
        x = ops.halve_by_max(ops.relu(ops.add_bias(x, ops.filled(outputs, 0))))
    return ops.cross_entropy(dense(ops, ops.flatten(x, 2048), 2048, 10), ops.labels(32, 10))


def transformer(ops: Ops) -> Array:
    batch, length, width, heads = 4, 128, 256, 4
    x = ops.data(batch * length, width)

    def swap(t: Array) -> Array:
        return ops.transpose(t, (0, 2, 1, 3))

    def split(t: Array) -> Array:
        return swap(ops.reshape(t, (-1, length, heads, width // heads)))

    for _ in range(4):
        h = ops.layer_norm(x, ops.filled(width, 1))
        q, k, v = (split(dense(ops, h, width, width)) for _ in range(3))
        mixed = ops.attend(q, k, v, (width // heads) ** 0.5)
        x = x + dense(ops, ops.reshape(swap(mixed), (-1, width)), width, width)
        h = dense(ops, ops.layer_norm(x, ops.filled(width, 1)), width, 4 * width)
        x = x + dense(ops, ops.gelu(h), 4 * width, width)
    return x


def matpow_two_tasks(ops: Ops) -> Array:
    powers = []
    for task in (0, 1):
        with ops.device(f"/job:worker/task:{task}"):
            m = ops.random(1000, 1000)
            powers.append(ops.matmul(m, ops.matmul(m, m)))
    return powers[0] + powers[1]


def two_losses(ops: Ops) -> Array:
    a = ops.filled(1, 0)
    with ops.device("/job:worker/task:1"):
        far = abs(a - 120.0)
    near = abs(a - 100.0)
    return near * near + far * far


def transfer(ops: Ops) -> Array:
    with ops.device("/job:ps/task:0"):
        return ops.data(16, 1024, 1024)


PS = {"ps": 1, "worker": 1}
WORKLOADS = {
    "matmul_sum": Workload(matmul_sum, flops=4 * 2048**3),
    "elementwise": Workload(elementwise, moved_bytes=1.5 * 4 * 2048**2),
    "softmax_train": classifier_training(100, (), Optimizer("sgd", 0.01), {}),
    "mlp_train": classifier_training(128, (1024, 1024), Optimizer("adam", 1e-6), {}),
    "cnn_train": Workload(
        cnn,
        Optimizer("momentum", 1e-5),
        flops=2 * 32 * 9 * (2 * 1024 * 3 * 32 + 3 * 256 * 32 * 64 + 3 * 64 * 64 * 128),
    ),
    "transformer": Workload(transformer, flops=2 * 4 * 512 * 256 * (12 * 256 + 2 * 128)),
    "matpow_two_tasks": Workload(matpow_two_tasks, cluster={"worker": 2}, flops=8 * 1000**3),
    "two_losses": Workload(
        two_losses, Optimizer("sgd", 0.1), {"ps": 1, "worker": 2}, round_trips=2
    ),
    "ps_softmax": classifier_training(100, (), Optimizer("sgd", 1e-4), PS),
    "ps_mlp": classifier_training(100, (1024, 1024), Optimizer("sgd", 1e-4), PS),
    "transfer": Workload(transfer, cluster=PS, moved_bytes=64 << 20),
}
