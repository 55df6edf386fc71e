"""What the benchmarks share."""

import contextlib
import random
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
