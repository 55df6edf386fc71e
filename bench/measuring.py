"""What the benchmarks share."""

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
