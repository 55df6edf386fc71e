"""Drives dtf and its peers alike, and has them take turns."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from measuring import TOOLS, start_tasks

from .ops import Workload
from .peer import CHECKED_STEPS, effects

#: The module, its function, and the environment. The first one writes the graph for the others.
PEERS: dict[str, tuple[str, str, dict[str, str]]] = {
    "tensorflow": ("on_tensorflow", "load", {"TF_ENABLE_ONEDNN_OPTS": "0"}),
    "tensorflow+onednn": ("on_tensorflow", "load", {"TF_ENABLE_ONEDNN_OPTS": "1"}),
    "tensorflow+xla": (
        "on_tensorflow",
        "load",
        {"TF_XLA_FLAGS": "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"},
    ),
    "jax": ("on_jax", "load", {}),
    "pytorch": ("on_torch", "load_eager", {}),
    "pytorch+compile": ("on_torch", "load_compiled", {}),
    "onnxruntime": ("on_onnx", "load", {}),
    "iree": ("on_iree", "load", {}),
}
QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3", "NO_GCE_CHECK": "true", "CUDA_VISIBLE_DEVICES": ""}


class PeerEngine:
    """It is stopped between calls, since some frameworks' threads spin when idle."""

    def __init__(self, name: str, python: str, cleanup: ExitStack) -> None:
        module, loader, settings = PEERS[name]
        self.name = name
        self.log = cleanup.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        self.process = subprocess.Popen(
            [python, "-m", "comparison.peer", module, loader],
            cwd=Path(__file__).parent.parent,
            env=os.environ | QUIET | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
        )
        cleanup.enter_context(self.process)
        cleanup.callback(self.process.send_signal, signal.SIGCONT)

    def ask(self, *request: object) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps(request), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            self.log.seek(0)
            sys.exit(f"{self.log.read()[-3000:]}\n{self.name} failed; see --python and --peers")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(answer)

    def check(self) -> list[float]:
        return list(self.ask("check"))

    def time(self, duration: float) -> float:
        return float(self.ask("time", duration))


class DtfEngine:
    """A client of serving tasks."""

    def __init__(
        self, workload: Workload, folder: Path, transport: str, cleanup: ExitStack
    ) -> None:
        self.workload, self.folder = workload, folder
        serve = [str(TOOLS / "dtf-run"), "--serve", "--quiet", f"--transport={transport}"]
        self.address, self.tasks = start_tasks(serve, workload.cluster or {"worker": 1}, cleanup)
        self.steps = 1
        self.call("--target=initialize")

    def call(self, *flags: str) -> None:
        command = [str(TOOLS / "dtf-run"), "graph.pb", f"--connect={self.address}", *flags]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(done.stderr)

    def run(self, steps: int) -> float:
        start = time.perf_counter()
        self.call("--target=step", f"--steps={steps}")
        return time.perf_counter() - start

    def check(self) -> list[float]:
        self.run(CHECKED_STEPS)
        names = (self.folder / "results.txt").read_text().split()
        self.call(*(f"--fetch={name}" for name in names), "--output=results.npz")
        with np.load(self.folder / "results.npz") as saved:
            return effects(self.workload, self.folder, [saved[name] for name in names])

    def time(self, duration: float) -> float:
        """The difference between a long and a short run leaves out the client's start."""
        short = min(self.run(1), self.run(1))
        while (extra := self.run(1 + self.steps) - short) < 0.7 * duration:
            self.steps = int(self.steps * duration / max(extra, duration / 50)) + 1
        return extra / self.steps


def add_flags(parser: argparse.ArgumentParser, peers: list[str], seconds: float) -> None:
    parser.add_argument("names", nargs="*", help="run only the workloads that start with these")
    parser.add_argument("--peers", default=",".join(peers), help="by default %(default)s")
    parser.add_argument(
        "--python",
        action="append",
        default=[],
        metavar="FRAMEWORK=PATH",
        help="the interpreter that has a framework, if it is not this one",
    )
    parser.add_argument("--seconds", type=float, default=seconds, help="the length of a turn")
    parser.add_argument("--rounds", type=int, default=3, help="how many turns each engine gets")


def chosen(workloads: dict[str, Workload], flags: argparse.Namespace) -> dict[str, Workload]:
    found = {n: w for n, w in workloads.items() if n.startswith(tuple(flags.names or [""]))}
    return found or sys.exit(f"no such workload; there are {', '.join(workloads)}")


def start_peers(flags: argparse.Namespace, cleanup: ExitStack) -> list[PeerEngine]:
    pythons = dict(pair.split("=", 1) for pair in flags.python)
    names = list(dict.fromkeys(["tensorflow", *flags.peers.split(",")]))
    if unknown := set(names) - set(PEERS):
        sys.exit(f"no such peer: {', '.join(unknown)}; there are {', '.join(PEERS)}")
    return [PeerEngine(n, pythons.get(n.split("+")[0], sys.executable), cleanup) for n in names]


def race(
    name: str, workload: Workload, peers: list[PeerEngine], flags: argparse.Namespace
) -> dict[str, float]:
    """Each engine's seconds per step in its best turn, once its results agree with TensorFlow's."""
    with ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        engines: dict[str, PeerEngine | DtfEngine] = {
            peer.name: peer for peer in peers if peer.ask("load", name, folder)
        }
        for label, transport in {"dtf": "auto", "dtf+grpc": "grpc"}.items():
            if workload.cluster or transport == "auto":
                engines[label] = DtfEngine(workload, Path(folder), transport, cleanup)
        outcomes = {label: engine.check() for label, engine in engines.items()}
        for label, outcome in outcomes.items():
            np.testing.assert_allclose(
                outcome, outcomes["tensorflow"], rtol=0.03, err_msg=f"{name} on {label}"
            )
        best = {label: engine.time(flags.seconds) for label, engine in engines.items()}
        for _ in range(flags.rounds - 1):
            # More turns would not bring an engine that is far behind into the lead.
            lead = min(time for label, time in best.items() if not label.startswith("dtf"))
            for label, engine in engines.items():
                if label.startswith("dtf") or best[label] < 2 * lead:
                    best[label] = min(best[label], engine.time(flags.seconds))
        return best


def best_of(times: dict[str, float], framework: str) -> float | None:
    """The time of a framework's fastest setting."""
    return min((t for label, t in times.items() if label.split("+")[0] == framework), default=None)
