"""Compiles a graph with 3 GiB of weights to a bundle, and runs that on three tasks of 1,300 MiB.

It needs 7 GiB of disk and 5 GiB of memory.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import free_address


def peak_mib(*command):
    """Of the largest among the command and the processes that it has waited for."""
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    assert status == 0, command
    return usage.ru_maxrss >> 10


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    subprocess.run(
        [sys.executable, Path(__file__).parent / "Inputs/large_graph.py", "."], check=True
    )
    workers = [{"host": free_address(), "memory": "1300M"} for _ in range(3)]
    Path("cluster.json").write_text(json.dumps({"worker": workers}))
    flags = ["--cluster=cluster.json", "--feed=x=x.npy", "--fetch=y"]

    peak = peak_mib("dtf-compile", "graph.pb", *flags, "--auto-place=latency", "-o", "model.dtfb")
    print(f"compiling took {peak} MiB")
    assert peak < 400 and Path("model.dtfb").stat().st_size > 3 << 30
    Path("graph.pb").unlink()

    peak = peak_mib("dtf-run", "model.dtfb", *flags, "--steps=3", "--output=results.npz")
    print(f"the largest task took {peak} MiB")
    assert peak < 1400
    np.testing.assert_allclose(np.load("results.npz")["y"], np.load("y.npy"), atol=1e-4)
print("passed")
