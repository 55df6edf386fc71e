"""Packs a folder that checks and times dtf on any Linux machine with an NVIDIA GPU.

Copy the folder there, and run its check.py. Packing into the same folder again redoes only what is
out of date. docs/gpu-check.md says more.
"""

import argparse
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .case_packing import CasePacker, ToolFailed, compiler_digest
from .cases import CASES
from .checking.plan import PROBE, Plan, select
from .runtime_packing import pack_runtime, pack_scripts
from .workloads import WORKLOADS

# With the repository beside it, the folder then still fits in 64 MiB.
MAX_BYTES = 50_000_000
NAMES = [*CASES, *WORKLOADS]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="a new or empty one, or one that was packed before"
    )
    parser.add_argument("--small", action="store_true", help="small sizes, for the stand-in driver")
    parser.add_argument(
        "--only", metavar="GLOB,...", default="*", help="leaves all other cases as they are"
    )
    parser.add_argument(
        "--gpu-arch", metavar="sm_NN", action="append", default=[], help="as for dtf-compile"
    )
    parser.add_argument(
        "--bin", type=Path, default=Path(__file__).parents[2] / "build/bin", help="has dtf's tools"
    )
    arguments = parser.parse_args()
    folder = arguments.folder
    is_taken = folder.is_file() or any(folder.glob("*"))
    if is_taken and not (folder / "dtf-run.gz").exists():
        parser.error(f"{folder} exists, and gpu-check has not packed it")
    for tool in ("dtf-run", "dtf-compile", "../lib/libdtf-compiler.so"):
        if not (arguments.bin / tool).exists():
            parser.error(f"there is no {arguments.bin / tool}; run scripts/build first")
    try:
        arguments.only = select(arguments.only, NAMES)
    except LookupError as problem:
        parser.error(str(problem))
    return arguments


def pack_cases(packer: CasePacker, names: list[str]) -> list[str]:
    """Returns the failures. One of them does not stop the others."""

    def pack(name: str) -> str:
        try:
            packer.pack(name)
        except ToolFailed as problem:
            return f"{name} could not be packed: {problem}"
        return ""

    # The workloads take longest, and so should not come last.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return [failure for failure in pool.map(pack, reversed(names)) if failure]


def main() -> None:
    began, arguments = time.monotonic(), parse_arguments()
    folder, tools = arguments.folder.resolve(), arguments.bin.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    renewed = pack_runtime(tools / "dtf-run", folder)
    pack_scripts(folder)
    for place in folder.glob("cases/*"):
        if place.name not in NAMES:
            shutil.rmtree(place)

    packer = CasePacker(tools, folder, compiler_digest(tools), arguments.gpu_arch, arguments.small)
    Plan.save(folder, packer.compiler, NAMES)
    failures = pack_cases(packer, list(dict.fromkeys([PROBE, *arguments.only])))

    plan = Plan(folder)
    for what, names in (
        ("Packed anew", renewed),
        ("Compiled", sorted(packer.compiled)),
        ("Ran on the CPU", sorted(packer.computed)),
        ("Left from an earlier compiler", plan.stale),
        ("Not packed", plan.missing),
    ):
        if names:
            print(f"{what}: {', '.join(names) if len(names) <= 8 else f'{len(names)} cases'}")
    total = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    print(f"The folder has {total:,} bytes, and took {time.monotonic() - began:.1f} s.")
    if total > MAX_BYTES:
        failures.append(f"That is more than the {MAX_BYTES:,} that it may have.")
    if failures:
        sys.exit("\n".join(failures))
    print(f"Run {folder / 'check.py'} on the machine with the GPU.")
