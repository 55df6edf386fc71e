# No request to the MasterService harms a task, and an abandoned session is dropped.
# RUN: %python %s

import gzip
import random
import struct
import time
import zlib
from functools import partial

import http2
import master
from harness import Cluster
from master import field, node
from training import fields

METHODS = [
    "CreateSession",
    "ExtendSession",
    "RunStep",
    "MakeCallable",
    "RunCallable",
    "ReleaseCallable",
    "ListDevices",
    "PartialRunSetup",
]


GRAPH = node("x", "Placeholder", dtype=field(6, 1)) + node("y", "Neg", "x")

with Cluster(worker=1) as cluster:
    task = cluster.start("worker", 0, "--session-seconds=0.5")
    address = cluster.addresses["worker"][0]
    call = partial(master.call, address)
    open_session = partial(master.open_session, address, GRAPH)

    def step(rows, content=None):
        shape = field(2, field(1, rows)) + field(2, field(1, 3))
        tensor = (
            field(1, 1) + field(2, shape) + field(4, content or struct.pack("<f", 1) * 3 * rows)
        )
        return field(2, field(1, b"x:0") + field(2, tensor)) + field(3, b"y:0") + field(7, 1)

    session = open_session()
    assert fields(call("RunStep", session + step(2) + field(8, 5))[1][0])[1] == [b"y:0"]
    # The elements may also be listed, and the last then repeats.
    listed = field(1, 1) + field(2, field(2, field(1, 3))) + field(5, struct.pack("<2f", 1, 2))
    listed = field(2, field(1, b"x:0") + field(2, listed)) + field(3, b"y:0")
    assert struct.pack("<3f", -1, -2, -2) in call("RunStep", session + listed)[1][0]
    aborted, invalid, data_loss = [10], [3], [15]
    assert call("RunStep", session + step(2) + field(8, 5))[3] == aborted
    assert call("RunStep", session + step(1 << 40, b"x"))[3] == data_loss
    assert call("CreateSession", field(1, GRAPH[:-3])) is None
    assert call("RunStep", session + step(2) + field(3, b"z"))[3] == invalid
    assert call("ExtendSession", session + field(3, 7)) is None

    chance = random.Random(0)
    for _ in range(200):
        request = bytearray(step(2))
        request[chance.randrange(len(request) - 12)] = chance.randrange(256)
        call(
            chance.choice(METHODS),
            session + (bytes(request) if chance.random() < 0.5 else chance.randbytes(9)),
        )
    assert task.poll() is None and 1 in call("RunStep", open_session() + step(1))

    time.sleep(0.6)
    open_session()
    assert call("RunStep", session + step(2))[3] == aborted


def refusal(message):
    method = "/tensorflow.MasterService/CreateSession"
    return http2.call(address, method, message, encoding="deflate", wants_trailers=True)


with Cluster(worker=1) as cluster:
    cluster.start("worker", 0, "--memory-limit=16M")
    address, request = cluster.addresses["worker"][0], field(1, GRAPH)
    assert b"inflates to more than" in refusal(zlib.compress(bytes(20 << 20)))
    for message in (zlib.compress(request)[:-1], zlib.compress(request) + b"x", request):
        assert b"damaged or cut short" in refusal(message)
    for encoding, compress in [("deflate", zlib.compress), ("gzip", gzip.compress)]:
        assert 1 in master.call(address, "CreateSession", compress(request), encoding=encoding)
