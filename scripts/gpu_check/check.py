#!/usr/bin/env python3
"""Checks dtf's results on this machine's GPU, and times it beside cuBLAS, PyTorch and JAX.

It needs the NVIDIA driver, cuBLAS and NumPy. It writes report.json beside itself, and exits with 1
if a result is wrong. All products are in full f32.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
BEGAN = time.monotonic()
BUDGET_SECONDS = 450
# By the bits of the program's element type; bf16 counts as 8.
TOLERANCES = {8: 3e-2, 16: 4e-3, 32: 2e-4, 64: 1e-11}


def seconds_left() -> float:
    return max(BUDGET_SECONDS - (time.monotonic() - BEGAN), 0.01)


def library_path() -> str:
    """The caller's own folders, then the Toolkit's, then those of NVIDIA's wheels."""
    wheels = [str(lib) for root in sys.path if root for lib in Path(root).glob("nvidia/*/lib")]
    return ":".join(
        filter(None, [os.environ.get("LD_LIBRARY_PATH"), "/usr/local/cuda/lib64", *wheels])
    )


class Runtime:
    def __init__(self) -> None:
        root = HERE / "runtime"
        shutil.unpack_archive(HERE / "runtime.tar.gz", root)
        path = f"{root / 'lib'}:{library_path()}"
        self.environment = {**os.environ, "LD_LIBRARY_PATH": path}
        self.command = [str(root / "bin/dtf-run")]
        if self.run("--version").returncode != 0:
            # This machine's C library is older than the one that the runtime was built on.
            libc = root / "lib/libc"
            self.command[:0] = [
                str(libc / "ld-linux-x86-64.so.2"),
                "--library-path",
                f"{libc}:{path}",
            ]

    def run(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [*self.command, *map(str, arguments)]
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, timeout=seconds_left()
        )

    def seconds(self, bundle: Path, steps: int) -> float:
        began = time.monotonic()
        done = self.run(bundle, f"--steps={steps}")
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip())
        return time.monotonic() - began


def difference(name: str, got: Any, want: Any, bits: int) -> str:
    if got.shape != want.shape or got.dtype != want.dtype:
        return f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    same = got == want
    if want.dtype.kind == "f":
        sizes = np.abs(want[np.isfinite(want)].astype(float))
        slack = TOLERANCES[bits] * (float(np.median(sizes)) if sizes.size else 0)
        same = np.isclose(
            got.astype(float), want.astype(float), TOLERANCES[bits], slack + 1e-37, True
        )
    if np.all(same):
        return ""
    at = tuple(int(i) for i in np.argwhere(~np.asarray(same))[0])
    return f"{name}{list(at)} is {got[at]}, not {want[at]}"


def without_device(message: str) -> str:
    return re.sub(r"device:[CG]PU:\d+", "", message).strip()


def check(runtime: Runtime, name: str, case: dict[str, Any]) -> str:
    """Returns what is wrong, if anything."""
    folder = HERE / "cases" / name
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "results.npz")
        feeds = [f"--feed={file}" for file in folder.glob("feeds.npz")]
        done = runtime.run(
            folder / "check.dtfb", *feeds, f"--steps={case['steps']}", f"--output={output}"
        )
        if done.returncode != bool(case["error"]) or without_device(done.stderr) != case["error"]:
            return f"exit status {done.returncode}: {done.stderr.strip()}"
        if case["error"]:
            return ""
        with np.load(output) as got, np.load(folder / "expected.npz") as want:
            found = [
                difference(key, got[key], want[key], bits) for key, bits in case["bits"].items()
            ]
        return "; ".join([problem for problem in found if problem][:5])


def time_dtf(runtime: Runtime, name: str, steps: int, span: float) -> float:
    """The difference between a long run and a short one, which cancels the start."""
    bundle = HERE / "cases" / name / "time.dtfb"
    short = min(runtime.seconds(bundle, 2) for _ in range(3))
    while True:
        took = runtime.seconds(bundle, 2 + steps) - short
        # A slow start alone can make one run look long enough.
        if took >= span and (took := min(took, runtime.seconds(bundle, 2 + steps) - short)) >= span:
            return took / steps
        steps = int(steps * 1.5 * span / max(took, span / 3))


def time_peer(name: str, limit: float) -> dict[str, float]:
    """Each has a process of its own, since JAX takes most of the GPU's memory."""
    if name != "bare" and not importlib.util.find_spec(name):
        print(f"{name} is not installed")
        return {}
    environment = {**os.environ, **({"LD_LIBRARY_PATH": library_path()} if name == "bare" else {})}
    command = [sys.executable, str(HERE / "peers.py"), name]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            said, complaint = process.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            process.kill()
            said, complaint = process.communicate()[0], "it ran out of time"
    if process.returncode != 0:
        print(f"{name} stopped: {complaint.strip()[-300:]}")
    return {key: float(seconds) for key, seconds in re.findall(r"^time (\S+) (\S+)$", said, re.M)}


def print_times(times: dict[str, dict[str, float]], plan: dict[str, Any]) -> None:
    own, bare = times["dtf"], times["bare"]
    print(f"\n{'ms for a step':18}{'dtf':>12}{'torch':>12}{'jax':>12}")
    for name in plan["workloads"]:
        cells = [
            f"{times[who][name] * 1e3:.4f}" if name in times[who] else "-"
            for who in ("dtf", "torch", "jax")
        ]
        print(f"{name:18}" + "".join(f"{cell:>12}" for cell in cells))
    if "matmul" in own and "matmul" in bare:
        print(
            f"matmul: {bare['matmul'] / own['matmul']:.2f} of a bare cuBLAS call's speed; the target is 0.95"
        )
    # The kernel moves three matrices, and a copy two.
    if "stream" in own and "stream" in bare:
        print(
            f"stream: {1.5 * bare['stream'] / own['stream']:.2f} of a copy's bandwidth; the target is 0.80"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-timing", action="store_true", help="only check the results")
    arguments = parser.parse_args()
    plan = json.loads((HERE / "plan.json").read_text())

    runtime = Runtime()
    listed = runtime.run("--list-devices")
    print(devices := listed.stdout + listed.stderr, end="")
    gpus = listed.stdout.count("device:GPU:")
    if gpus == 0:
        return 1
    if plan["is_small"] or "stand-in" in devices:
        print("This is a rehearsal: its times say nothing about a GPU.")

    def attempt(name: str) -> str:
        try:
            return check(runtime, name, plan["cases"][name])
        except subprocess.TimeoutExpired:
            return "it ran out of time"

    names = [name for name, case in plan["cases"].items() if case["gpus"] <= gpus]
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        wrong = {names[i]: problem for i, problem in enumerate(pool.map(attempt, names)) if problem}
    print(*(f"WRONG {name}: {problem}\n" for name, problem in wrong.items()), sep="", end="")
    print(
        f"{len(names) - len(wrong)} right, {len(wrong)} wrong, {len(plan['cases']) - len(names)} need more GPUs"
    )

    times: dict[str, dict[str, float]] = {"dtf": {}}
    if not arguments.no_timing:
        for name, about in plan["workloads"].items():
            try:
                times["dtf"][name] = time_dtf(runtime, name, about["steps"], 2 * plan["span"])
            except (RuntimeError, subprocess.TimeoutExpired) as problem:
                print(f"{name} could not be timed: {problem}")
        for left, name in ((3, "bare"), (2, "torch"), (1, "jax")):
            times[name] = time_peer(name, seconds_left() / left)
        print_times(times, plan)
    (HERE / "report.json").write_text(
        json.dumps({"devices": devices, "wrong": wrong, "seconds": times}, indent=1)
    )
    print(f"This took {time.monotonic() - BEGAN:.0f} s.")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
