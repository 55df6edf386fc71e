"""Measures how soon a task accepts connections, and its resident memory when idle."""

import re
import socket
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measuring import TOOLS, verdict


def start_one() -> tuple[float, float]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    start = time.perf_counter()
    with subprocess.Popen(
        [TOOLS / "dtf-run", "--serve", "--quiet", f"--ps_hosts=127.0.0.1:{port}"]
    ) as task:
        while True:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            if task.poll() is not None:
                sys.exit("the task did not start")
            time.sleep(0.0005)
        milliseconds = (time.perf_counter() - start) * 1000
        time.sleep(0.5)
        kibibytes = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{task.pid}/status").read_text())[0]
        task.terminate()
    return milliseconds, int(kibibytes) * 1024 / 1e6


def main() -> int:
    times, sizes = zip(*(start_one() for _ in range(9)), strict=True)
    met = [
        verdict("listening after", statistics.median(times), 100, "ms"),
        verdict("resident when idle", statistics.median(sizes), 30, "MB"),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
