# A task compiles a step once for all its clients, and the step then costs it no descriptor.
# RUN: %python %s

import os
import struct
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from harness import Cluster
from master import call, field, node, open_session
from training import fields, folder, wait_until

(logs := folder()).mkdir()
FLOAT, STRING = 1, 7


def compilations():
    """The loader writes a log for each process."""
    return sum("libdtf-compiler" in log.read_text() for log in logs.iterdir())


def start(cluster, cache=""):
    settings = {
        "LD_DEBUG": "files",
        "LD_DEBUG_OUTPUT": str(logs / "of"),
        "DTF_CACHE_DIR": str(cache),
    }
    with mock.patch.dict(os.environ, settings):
        return cluster.start("worker"), cluster.addresses["worker"][0]


def graph_of(digit):
    """As TensorFlow sends it: with attributes in any order, and a saver's random folder."""
    attributes = [("dtype", field(6, FLOAT)), ("shape", field(7, b""))][:: (-1) ** digit]
    name = field(1, STRING) + field(8, f"_temp_{str(digit) * 32}/part".encode())
    graph = node("x", "Placeholder", **dict(attributes)) + node(
        "temp", "Const", value=field(8, name)
    )
    return graph + b"".join(node(op, op, "x") for op in ("Neg", "Square", "Sqrt", "Reciprocal"))


def run(address, session, *fetches):
    """Returns the first."""
    feed = field(1, b"x") + field(2, field(1, FLOAT) + field(4, struct.pack("<f", 4)))
    wanted = b"".join(field(3, fetch.encode()) for fetch in fetches)
    answer = call(address, "RunStep", session + field(2, feed) + wanted)
    tensor = fields(fields(answer[1][0])[2][0])
    return struct.unpack("<f", tensor[4][0])[0] if 4 in tensor else tensor[8][0].decode()


with Cluster(worker=1) as cluster:
    task, address = start(cluster)

    def negate(digit):
        return run(address, open_session(address, graph_of(digit)), "Neg")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(negate, range(6))) == [-4] * 6
    assert negate(6) == -4 and compilations() == 1

    # Each step runs its own code, although all are loaded through the same descriptor's number.
    session = open_session(address, graph_of(0))
    before = len(os.listdir(f"/proc/{task.pid}/fd"))
    for _ in range(2):
        results = [run(address, session, op) for op in ("Square", "Sqrt", "Reciprocal")]
        assert results == [16, 2, 0.25]
    wait_until(lambda: len(os.listdir(f"/proc/{task.pid}/fd")) <= before)

    # A step that fetches more stands in, until the smaller one has been in use for a while.
    before = compilations()
    session = open_session(address, graph_of(0) + node("more", "Abs", "x"))
    assert run(address, session, "Neg", "more") == -4
    assert run(address, session, "more") == 4 and compilations() == before + 1
    wait_until(lambda: run(address, session, "more") == 4 and compilations() == before + 2)

cache, before = folder(), compilations()
for digit in (1, 2):
    with Cluster(worker=1) as cluster:
        address = start(cluster, cache)[1]
        session = open_session(address, graph_of(digit))
        assert run(address, session, "Neg") == -4
        assert run(address, session, "temp") == f"_temp_{str(digit) * 32}/part"
assert compilations() == before + 3
