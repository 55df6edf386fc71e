"""Packs a folder that checks and times dtf on any Linux machine with an NVIDIA GPU.

Copy the folder there, and run its check.py. It needs only the driver, cuBLAS and Python with NumPy.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from .cases import CASES, FAILING
from .check import without_device
from .workloads import WORKLOADS, size
from .writing import Model

MAX_BYTES = 50_000_000
# Enough for a step to be issued, captured as a graph and replayed, even if its buffers alternate.
STEPS = 7


class Packer:
    def __init__(self, tools: Path, folder: Path, scratch: Path) -> None:
        self.tools, self.folder, self.scratch = tools, folder, scratch

    def tool(self, name: str, *arguments: object, status: int = 0) -> str:
        done = subprocess.run(
            [self.tools / name, *map(str, arguments)],
            cwd=self.scratch,
            env={**os.environ, "CUDA_VISIBLE_DEVICES": ""},
            capture_output=True,
            text=True,
        )
        if done.returncode != status:
            sys.exit(
                f"{name} {' '.join(map(str, arguments))} gave {done.returncode}:\n{done.stderr}"
            )
        return done.stderr

    def compile(self, name: str, model: Model, bundle: str, gpus: int = 1) -> None:
        (self.scratch / f"{name}.mlir").write_text(str(model))
        (self.scratch / f"{name}.json").write_text(json.dumps({"localhost": [{"gpus": gpus}]}))
        (self.folder / "cases" / name).mkdir(parents=True, exist_ok=True)
        output = self.folder / "cases" / name / bundle
        self.tool(
            "dtf-compile", f"{name}.mlir", f"--cluster={name}.json", "--cpu=portable", "-o", output
        )

    def add_check(self, name: str, model: Model, steps: int) -> dict[str, Any]:
        gpus, case = 1 + ("/gpu:1" in str(model)), self.folder / "cases" / name
        self.compile(name, model, "check.dtfb", gpus)
        flags = ["--clear-devices", f"--steps={steps}", f"--output={case / 'expected.npz'}"]
        if model.step.feeds:
            np.savez_compressed(case / "feeds.npz", **model.step.feeds)
            flags.append(f"--feed={case / 'feeds.npz'}")
        error = self.tool("dtf-run", f"{name}.mlir", *flags, status=name in FAILING)
        bits = {
            x.name: 8 if x.element == "bf16" else int(x.element.lstrip("fiu"))
            for x in model.step.results
        }
        return {"steps": steps, "gpus": gpus, "error": without_device(error), "bits": bits}

    def add_case(self, name: str) -> dict[str, Any]:
        CASES[name](model := Model(), model.step)
        return self.add_check(name, model, STEPS)

    def add_workload(self, name: str, is_small: bool) -> dict[str, Any]:
        workload = WORKLOADS[name]
        result = workload.build(model := Model(), workload.small if is_small else workload.full)
        self.compile(name, model, "time.dtfb")
        if not result.shape:
            model.step.results.append(result)
            return self.add_check(name, model, STEPS)
        steps = [size(result, axis) // 16 for axis in range(2)]
        model.step.results.append(model.step.slice(result, [0, 0], steps, [16, 16]))
        return self.add_check(name, model, 1)

    def add_runtime(self) -> None:
        self.folder.mkdir(parents=True)
        needed = subprocess.check_output(["ldd", self.tools / "dtf-run"], text=True)
        with tarfile.open(
            self.folder / "runtime.tar.gz", "w:gz", compresslevel=1, dereference=True
        ) as archive:
            archive.add(self.tools / "dtf-run", "bin/dtf-run")
            for path in map(Path, re.findall(r"(/\S+) \(0x", needed)):
                is_libc = re.match(r"(ld-linux|lib(c|m|dl|rt|pthread|resolv)\.so)", path.name)
                archive.add(path, f"{'lib/libc' if is_libc else 'lib'}/{path.name}")
        for script in ("check.py", "peers.py"):
            shutil.copy(Path(__file__).with_name(script), self.folder)


def main() -> None:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    parser.add_argument("folder", type=Path, help="where to pack it; it must not exist")
    parser.add_argument("--small", action="store_true", help="small sizes, for the stand-in driver")
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin")
    arguments = parser.parse_args()
    folder, is_small = arguments.folder.resolve(), arguments.small
    if folder.exists():
        parser.error(f"{folder} exists")
    if not (arguments.bin / "dtf-run").exists():
        parser.error(f"{arguments.bin} has no dtf-run; run scripts/build first")

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        packer = Packer(arguments.bin.resolve(), folder, Path(scratch))
        packer.add_runtime()
        jobs = {name: pool.submit(packer.add_case, name) for name in CASES}
        jobs |= {name: pool.submit(packer.add_workload, name, is_small) for name in WORKLOADS}
        cases = {name: job.result() for name, job in jobs.items()}
    workloads = {
        name: {
            "kind": w.build.__name__,
            "sizes": w.small if is_small else w.full,
            "steps": 5 if is_small else w.steps,
        }
        for name, w in WORKLOADS.items()
    }
    plan = {
        "is_small": is_small,
        "span": 0.02 if is_small else 1.0,
        "cases": cases,
        "workloads": workloads,
    }
    (folder / "plan.json").write_text(json.dumps(plan, indent=1))

    total = sum(file.stat().st_size for file in folder.rglob("*"))
    print(f"Packed {total / 1e6:.1f} MB. Run {folder / 'check.py'} on the machine with the GPU.")
    if total > MAX_BYTES:
        sys.exit(f"That is more than the {MAX_BYTES / 1e6:.0f} MB that it should take.")
