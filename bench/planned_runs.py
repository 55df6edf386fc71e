"""Compiles models for a described cluster, and runs them on tasks that have one core each."""

import contextlib
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from measuring import TOOLS, free_addresses

SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0}
BYTES = {"B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
SIZE = r"([\d.]+) (\w*B)"

_folder = tempfile.TemporaryDirectory()


def scratch(name: str, text: str = "") -> Path:
    handle, path = tempfile.mkstemp(name, dir=_folder.name)
    os.close(handle)
    Path(path).write_text(text)
    return Path(path)


def complete(*command: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done


def call(*command: str | Path) -> str:
    return complete(*command).stdout


class Plan(NamedTuple):
    bundle: Path
    # What the compiler predicts: the time from step to step, and the peak bytes of each worker.
    seconds: float
    peaks: dict[int, float]
    explanation: str
    remarks: str

    def compare(self, name: str, seconds: float, peaks: dict[int, float]) -> bool:
        """Prints a row, and tells whether the time is within 20% and each peak within 10%."""
        error = self.seconds / seconds - 1
        row = f"{name:34}{1e3 * self.seconds:13.2f}{1e3 * seconds:9.2f}{error:+7.0%}"
        is_close = abs(error) <= 0.2
        for task, predicted in sorted(self.peaks.items()):
            error = predicted / peaks[task] - 1
            row += f"   {predicted / 2**20:.1f}/{peaks[task] / 2**20:.1f} {error:+.0%}"
            is_close &= abs(error) <= 0.1
        print(row + ("" if is_close else "  MISSED"), flush=True)
        return is_close


def read_plan(bundle: Path, explanation: str, remarks: str = "") -> Plan:
    main = explanation.split("\nentry ")[0]
    number, unit = re.findall(r"predicted: .* ([\d.]+) (\w+)\n", main)[0]
    rows = re.findall(rf"task:(\d+)/device:CPU:0 +[\d.]+ \w*s +{SIZE}", main)
    peaks = {int(task): float(size) * BYTES[unit] for task, size, unit in rows}
    return Plan(bundle, float(number) * SECONDS[unit], peaks, main, remarks)


def plan(model: str, cluster: str, *flags: str) -> Plan:
    bundle = scratch(".dtfb")
    files: list[str | Path] = [scratch(".mlir", model), f"--cluster={scratch('.json', cluster)}"]
    done = complete(
        TOOLS / "dtf-compile", *files, *flags, "--cpu=native", "--explain", "-o", bundle
    )
    return read_plan(bundle, done.stdout, done.stderr)


class Workers(contextlib.ExitStack):
    """Two serving tasks. Each command of a task, and the client's, may have a prefix."""

    def __init__(
        self,
        addresses: Sequence[str] = (),
        prefixes: Sequence[Sequence[str]] = ((), ()),
        flags: Sequence[str] = (),
    ) -> None:
        super().__init__()
        addresses = addresses or free_addresses(2)
        cores = sorted(os.sched_getaffinity(0))
        if len(cores) < 2:
            sys.exit("this needs two cores")
        cluster = scratch(".json", json.dumps({"worker": addresses}))
        self.address = addresses[0]
        self.client = [*prefixes[0], str(TOOLS / "dtf-run"), f"--connect={addresses[0]}", "--quiet"]
        for index, prefix in enumerate(prefixes):
            pinned = [*prefix, "taskset", "-c", str(cores[index]), str(TOOLS / "dtf-run")]
            task = [f"--cluster={cluster}", "--job_name=worker", f"--task_index={index}"]
            command = [*pinned, "--serve", "--quiet", "--exit-with-input", *task, *flags]
            self.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))

    def calibrate(self) -> str:
        return call(*self.client, "--calibrate")

    def measure(self, planned: Plan, seconds: float = 0.5) -> tuple[float, dict[int, float]]:
        """The time from step to step, as the difference of two runs; and each worker's peak bytes."""
        return self.measure_command([str(planned.bundle)], "init", seconds)

    def measure_command(
        self, command: Sequence[str], initializer: str, seconds: float
    ) -> tuple[float, dict[int, float]]:
        def run(*flags: str) -> float:
            start = time.perf_counter()
            call(*self.client, *command, *flags)
            return time.perf_counter() - start

        call(*self.client, "--reset")
        run(f"--init={initializer}")
        # This also has the tasks forget the peak that initializing reached.
        run("--benchmark", "--steps=2")
        few = 4
        more = max(int(seconds / (run(f"--steps={few}") / few)), few)
        times = [(run(f"--steps={few + more}") - run(f"--steps={few}")) / more for _ in range(3)]
        return statistics.median(times), self.peaks()

    def peaks(self) -> dict[int, float]:
        rows = re.findall(rf"worker:(\d+) at .* peaked at {SIZE}", call(*self.client, "--status"))
        return {int(task): float(size) * BYTES[unit] for task, size, unit in rows}
