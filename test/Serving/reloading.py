# Newer checkpoints and bundles are taken up under load, and damaged ones are not.
# RUN: %onnx %s %S/Inputs/counter.mlir

import contextlib
import os
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import assert_mentions, tool
from serving import Server, refusal_of, until

PROGRAM = [sys.argv[1], "--clear-devices"]
os.chdir((folder := tempfile.TemporaryDirectory()).name)


def train(step, logdir="log"):
    tool("dtf-run", *PROGRAM, f"--logdir={logdir}", f"--stop-at-step={step}")


def freeze(output):
    tool("dtf-compile", *PROGRAM, "--entry=predict", "--restore=log", "--cpu=native", "-o", output)
    return Path(output).read_bytes()


def factor(server):
    return server.infer({"x": np.float32([1])})["y"][0]


@contextlib.contextmanager
def under_load(server, *versions):
    """No request may fail, and each client sees only these versions, in their order."""
    is_over = threading.Event()

    def call():
        seen = []
        while not is_over.wait(0.002):
            seen.append(factor(server))
        assert seen == sorted(seen) and set(seen) <= set(versions), set(seen)

    with ThreadPoolExecutor(2) as pool:
        clients = [pool.submit(call) for _ in range(2)]
        try:
            yield
        finally:
            is_over.set()
    for client in clients:
        client.result()


train(2)
freeze("model.dtfb")
with Server(*PROGRAM, "--entry=predict", "--restore=log") as server, under_load(server, 2, 5):
    assert factor(server) == 2
    train(5)
    until(lambda: factor(server) == 5)

    train(7, "other")
    for file in sorted(Path("other").glob("model.ckpt-7.*")):
        contents = file.read_bytes()
        Path("log", file.name).write_bytes(
            bytes(len(contents)) if "data" in file.name else contents
        )
    listed = Path("log/checkpoint").read_text()
    os.replace("other/checkpoint", "log/checkpoint")
    server.await_message("the version before it stays")
    assert_mentions(server.log.read_text(), "model.ckpt-7")
    assert factor(server) == 5 and server.metric("dtf_loads_total", "failed") == 1
Path("log/checkpoint").write_text(listed)

fifth = freeze("next.dtfb")
with Server("model.dtfb") as server, under_load(server, 2, 5):
    # They are written over the file that is being served, as `cp` does.
    damaged = [fifth[:-100], fifth[:200] + b"?" + fifth[201:]]
    for count, contents in enumerate(damaged, 1):
        Path("model.dtfb").write_bytes(contents)
        server.await_message("the version before it stays", count)
        assert factor(server) == 2 and server.is_ready()
    assert_mentions(server.log.read_text(), "cut short", "checksum")
    Path("model.dtfb").write_bytes(fifth)
    until(lambda: factor(server) == 5)

# Initial values pass for a model only in a source, as they do in dtf-run.
tool("dtf-compile", *PROGRAM, "--cpu=native", "-o", "untrained.dtfb")
assert_mentions(refusal_of("untrained.dtfb", "--entry=predict"), "initial values", "--restore")
with Server("untrained.dtfb", "--entry=predict", "--restore=log") as server:
    assert factor(server) == 5
with Server(*PROGRAM, "--entry=predict") as server:
    assert factor(server) == 0
