"""Trains examples/digits.mlir in lock-step on 2 ps tasks and more and more workers."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import TOOLS, free_addresses

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


def measure(workers: int, transport: str, folder: Path) -> str:
    addresses = free_addresses(2 + workers)
    (cluster := folder / "cluster.json").write_text(
        json.dumps({"ps": addresses[:2], "worker": addresses[2:]})
    )
    bundle = folder / "digits.dtfb"
    placing = [f"--cluster={cluster}", "--replica-setter=round-robin", "--sync-replicas"]
    subprocess.run(
        [
            TOOLS / "dtf-compile",
            EXAMPLES / "digits.mlir",
            *placing,
            "--job_name=worker",
            "--cpu=native",
            "-o",
            bundle,
        ],
        check=True,
    )
    data = [
        f"--feed={EXAMPLES}/digits/train.npz",
        "--batch-size=32",
        f"--steps={max(20000 // workers, 1000)}",
    ]
    command: list[str | Path] = [
        TOOLS / "dtf-run",
        bundle,
        *placing,
        *data,
        "--benchmark",
        f"--transport={transport}",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as job:
        # Many workers on few cores take a while to connect.
        time.sleep(1 + workers / 10)
        status = subprocess.check_output(
            [TOOLS / "dtf-run", f"--connect={addresses[0]}", "--status"], text=True
        )
        report = job.communicate()[1]
    if job.returncode:
        sys.exit(report)
    # The first ps has just opened a connection to every task for the status, so the second is asked.
    at_ps, at_worker = (
        int(re.findall(rf"{task} at .* (\d+) connections", status)[0])
        for task in ("ps:1", "worker:1")
    )
    times = re.findall(r"median .*", report)[0]
    return f"{workers} workers, {transport}: {times}; connections: {at_ps - 1} at a ps, {at_worker} at a worker"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for workers in (2, 8, 32):
            for transport in ("grpc", "auto"):
                print(measure(workers, transport, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
