"""Finds out which GPUs there are, and which of NVIDIA's libraries dtf finds."""

import sys
from pathlib import Path
from typing import Any

from .bench import Bench
from .plan import Check
from .processes import Deadline


def find_gpus(bench: Bench, deadline: Deadline) -> None:
    listed = bench.runtime.start("--list-devices").finish(deadline)
    gpus = [line.partition("device:")[2] for line in listed.output.splitlines() if "GPU:" in line]
    bench.gpus = listed.output.count("device:GPU:")
    bench.is_standin = "stand-in" in listed.output
    why_none = "dtf-run did not end" if listed.status is None else listed.output + listed.errors
    bench.report.machine["GPUs"] = "; ".join(gpus) if bench.gpus else f"none: {why_none.strip()}"


def likely_folders() -> list[str]:
    """This Python need not be the one whose packages dtf searches."""
    patterns = ("nvidia/*/lib", "torch/lib")
    folders = [
        lib for root in sys.path if root for each in patterns for lib in Path(root).glob(each)
    ]
    return [str(folder) for folder in [*folders, *Path("/usr/local").glob("cuda*/lib64")]]


def find_libraries(bench: Bench, probe: Check, deadline: Deadline) -> None:
    def look() -> dict[str, Any]:
        gpus = bench.runtime.run(probe, deadline).gpus[0]
        return gpus[0] if gpus else {}

    found = alone = look()
    if not found:
        bench.report.machine["Libraries"] = f"unknown, since '{probe.name}' wrote no GPU report"
        return
    if not (alone["cublas"] and alone["cudnn"]):
        bench.runtime.added_folders = likely_folders()
        helped = look()
        if any(helped.get(key) and not alone[key] for key in ("cublas", "cudnn")):
            found = helped
        else:
            bench.runtime.added_folders = []
    for title, key in (("cuBLASLt", "cublas"), ("cuDNN", "cudnn")):
        how = "dtf found it" if alone[key] else "dtf found it only after check.py had added folders"
        why_not = found["why_no_cudnn"] if key == "cudnn" else "see log.txt"
        bench.report.machine[title] = f"{found[key]} ({how})" if found[key] else f"none: {why_not}"
    bench.cublas = found["cublas"]
