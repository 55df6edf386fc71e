"""Times bundles whose batch size is open beside bundles that are compiled for one size.

It needs TensorFlow 2, to write the graphs.
"""

import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from comparison.engines import DtfEngine
from comparison.graphs import GraphOps, build
from comparison.ops import Array, Parameter
from comparison.workloads import WORKLOADS
from measuring import TOOLS, verdict

STEPS = {
    "elementwise": 100,
    "softmax_train": 5000,
    "mlp_train": 50,
    "cnn_train": 50,
    "transformer": 20,
}
ROUNDS = 4


class FedOps(GraphOps):
    """The data come through placeholders."""

    def __init__(self, is_open: bool) -> None:
        super().__init__(has_ps=False)
        self.is_open = is_open
        self.feeds: dict[str, Array] = {}

    def create(self, wanted: Parameter, name: str) -> Array:
        if wanted.role != "data":
            return super().create(wanted, name)
        chance = np.random.default_rng(0)
        value: Array
        if wanted.classes:
            value = chance.integers(wanted.classes, size=wanted.shape)
        else:
            value = chance.standard_normal(wanted.shape, np.float32)
        self.feeds[name] = value
        batch, *rest = wanted.shape
        return tf.placeholder(value.dtype, [None if self.is_open else batch, *rest], name)


def compile_bundle(name: str, is_open: bool, folder: Path) -> list[str | Path]:
    """Returns the command that runs it."""
    ops = FedOps(is_open)
    with tf.Graph().as_default() as graph:
        build(WORKLOADS[name], ops)
    source, feeds, bundle = folder / "graph.pb", folder / "feeds.npz", folder / f"{is_open}.dtfb"
    source.write_bytes(graph.as_graph_def().SerializeToString())
    np.savez(feeds, **ops.feeds)
    flags = ["--worker_hosts=localhost:2222", *(f"--feed={feed}" for feed in ops.feeds)]
    subprocess.run(
        [TOOLS / "dtf-compile", source, *flags, "--target=step", "-o", bundle], check=True
    )
    return [TOOLS / "dtf-run", bundle, f"--feed={feeds}", f"--steps={STEPS[name]}", "--benchmark"]


def check(name: str) -> bool:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        commands = [compile_bundle(name, is_open, folder) for is_open in (True, False)]
        dtf = DtfEngine(WORKLOADS[name], folder, "auto", cleanup)

        def median_step(command: list[str | Path]) -> float:
            said = subprocess.run(
                [*command, f"--connect={dtf.address}"], check=True, capture_output=True, text=True
            )
            number, unit = re.findall(r"median ([\d.]+) (\w+)", said.stdout + said.stderr)[0]
            return float(number) * (1000 if unit == "ms" else 1)

        rounds = [[median_step(command) for command in commands] for _ in range(ROUNDS)]
    general, special = map(min, zip(*rounds, strict=True))
    return verdict(
        f"{name}, {general:.0f} us over {special:.0f} us", general / special, 1.15, "times"
    )


if __name__ == "__main__":
    sys.exit(0 if all([check(name) for name in sys.argv[1:] or STEPS]) else 1)
