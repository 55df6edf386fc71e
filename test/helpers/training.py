"""Trains test/Training/Inputs/model.mlir on random rows."""

import struct
import time
from pathlib import Path

import numpy as np
from harness import PATIENCE, run, scratch, tool

MODEL = str(Path(__file__).parent.parent / "Training" / "Inputs" / "model.mlir")
SETTER = "--replica-setter=round-robin"

_random = np.random.default_rng(0)
_data = scratch(".npz")
np.savez(
    _data,
    x=_random.normal(size=(100, 4)),
    ids=_random.integers(10, size=100),
    y=_random.normal(size=(100, 2)),
)
DATA = f"--feed={_data}"


def folder():
    return Path(scratch("") + ".folder")


def train(*flags, status=0):
    """Runs the model, on batches of 4 unless told. Returns what it said on standard error."""
    return tool("dtf-run", MODEL, DATA, "--batch-size=4", *flags, status=status).stderr


def weights_in(checkpoint):
    return run(MODEL, "--entry=weights", f"--restore={checkpoint}")


def assert_same(got, want):
    for name, value in want.items():
        np.testing.assert_array_equal(got[name], value, name)


def start_worker(cluster, index, *flags, program=MODEL):
    task = [f"--cluster={cluster.file}", "--job_name=worker", f"--task_index={index}"]
    feeds = [DATA, "--batch-size=4"] if program == MODEL else []
    return cluster.spawn("dtf-run", program, *task, SETTER, *feeds, *flags)


def finish(process, status=0):
    """Returns what it said on standard error."""
    said = process.communicate(timeout=PATIENCE)[1]
    assert process.returncode == status, f"{process.args} gave {process.returncode}:\n{said}"
    return said


def wait_until(condition, interval=0.01):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(interval)


def steps_saved(logdir):
    """The steps of the checkpoints that a folder lists, from the oldest."""
    listing = Path(logdir) / "checkpoint"
    lines = listing.read_text().splitlines()[1:] if listing.exists() else []
    return [int(line.split("ckpt-")[1].rstrip('"').split("_")[0]) for line in lines]


def fields(message):
    """A protocol buffer's fields by number: integers, or bytes for all else."""

    def varint():
        nonlocal message
        size = next(i for i, byte in enumerate(message) if byte < 128) + 1
        digits, message = message[:size], message[size:]
        return sum((byte & 127) << (7 * i) for i, byte in enumerate(digits))

    found = {}
    while message:
        number, kind = divmod(varint(), 8)
        value = varint() if kind in (0, 2) else {1: 8, 5: 4}[kind]
        if kind != 0:
            value, message = message[:value], message[value:]
        found.setdefault(number, []).append(value)
    return found


def events_in(run_folder):
    for path in sorted(Path(run_folder).iterdir()):
        data = path.read_bytes()
        while data:
            (size,) = struct.unpack("<Q", data[:8])
            yield fields(data[12 : 12 + size])
            data = data[16 + size :]
