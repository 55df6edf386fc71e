"""Runs the tools as real processes. As a program: harness.py FILE JOB=COUNT... writes a cluster."""

import contextlib
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

# Only a hang takes this long.
PATIENCE = 120

_scratch = tempfile.TemporaryDirectory()


def scratch(suffix, contents=None):
    handle, name = tempfile.mkstemp(suffix, dir=_scratch.name)
    os.close(handle)
    if contents is not None:
        Path(name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return name


def free_address(taken=set()):  # noqa: B006
    # Below the range from which the system picks ports for outgoing connections.
    while True:
        port = random.SystemRandom().randrange(10000, 32000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in taken:
                taken.add(port)
                return f"127.0.0.1:{port}"


def tool(*command, status=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert result.returncode == status, f"{command} gave {result.returncode}:\n{result.stderr}"
    return result


def run(program, *flags, feeds=None):
    """Returns the fetches by name."""
    output = scratch(".npz")
    if feeds:
        inputs = scratch(".npz")
        np.savez(inputs, **feeds)
        flags = (*flags, f"--feed={inputs}")
    tool("dtf-run", program, f"--output={output}", *flags)
    return dict(np.load(output))


def assert_mentions(text, *words):
    for word in words:
        assert word in text, f"{word!r} is not in:\n{text}"


class Cluster(contextlib.ExitStack):
    """Tasks on free ports of this machine. Those that it starts end with it."""

    def __init__(self, cpus=1, **jobs):
        super().__init__()
        self.addresses = {job: [free_address() for _ in range(n)] for job, n in jobs.items()}
        self.text = json.dumps(
            {
                job: [{"host": address, "cpus": cpus} for address in addresses]
                for job, addresses in self.addresses.items()
            }
        )
        self.file = scratch(".json", self.text)

    def spawn(self, *command, **options):
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def start(self, job, index=0, *flags):
        process = self.spawn(
            "dtf-run",
            "--serve",
            f"--cluster={self.file}",
            f"--job_name={job}",
            f"--task_index={index}",
            *flags,
        )
        assert_mentions(process.stderr.readline(), "serving")
        return process

    def start_all(self):
        return {
            (job, i): self.start(job, i)
            for job, tasks in self.addresses.items()
            for i in range(len(tasks))
        }

    def connect(self, job="worker", index=0):
        return f"--connect={self.addresses[job][index]}"


if __name__ == "__main__":
    counts = dict(argument.split("=") for argument in sys.argv[2:])
    Path(sys.argv[1]).write_text(Cluster(**{job: int(n) for job, n in counts.items()}).text)
