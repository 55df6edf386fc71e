"""What the benchmarks share."""

import contextlib
import json
import os
import random
import re
import socket
import statistics
import subprocess
import time
from pathlib import Path

TOOLS = Path(__file__).resolve().parent.parent / "build" / "bin"


def median_seconds(*command: str | Path, repeats: int = 5) -> tuple[float, str]:
    """Times a whole process, and returns its output too."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        times.append(time.perf_counter() - start)
    return statistics.median(times), output


def verdict(what: str, value: float, limit: float, unit: str) -> bool:
    print(f"{what}: {value:.3g} {unit} (limit {limit:g}){'' if value <= limit else '  MISSED'}")
    return value <= limit


def free_addresses(count: int) -> list[str]:
    """Below the ports that the system picks for outgoing connections."""
    found: set[str] = set()
    while len(found) < count:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", random.randrange(10000, 32000)))
            found.add(f"127.0.0.1:{probe.getsockname()[1]}")
    return list(found)


def start_tasks(
    serve: list[str], jobs: dict[str, int], cleanup: contextlib.ExitStack
) -> tuple[str, list[int]]:
    """Returns the first worker's address, and the tasks' process ids. `cleanup` ends them."""
    addresses = free_addresses(sum(jobs.values()))
    cluster = {job: [addresses.pop() for _ in range(count)] for job, count in jobs.items()}
    environment = os.environ | {"TF_CONFIG": json.dumps(cluster)}
    processes = []
    for job, count in jobs.items():
        for index in range(count):
            command = [*serve, f"--job_name={job}", f"--task_index={index}"]
            task = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            cleanup.enter_context(task)
            cleanup.callback(task.kill)
            processes.append(task.pid)
    return cluster["worker"][0], processes


def megabytes_of(process: int, field: str) -> float:
    """A size from the process's status, such as VmRSS."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6
