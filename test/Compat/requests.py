# No request to the MasterService harms a task, and an abandoned session is dropped.
# RUN: %python %s

import random
import struct
import time

import http2
from harness import Cluster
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


def field(number, value):
    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


FLOAT = field(5, field(1, b"dtype") + field(2, field(6, 1)))
GRAPH = field(1, field(1, b"x") + field(2, b"Placeholder") + FLOAT)
GRAPH += field(1, field(1, b"y") + field(2, b"Neg") + field(3, b"x"))

with Cluster(worker=1) as cluster:
    task = cluster.start("worker", 0, "--session-seconds=0.5")

    def call(method, request):
        answer = http2.call(
            cluster.addresses["worker"][0], f"/tensorflow.MasterService/{method}", request
        )
        return None if answer is None else fields(answer)

    def open_session(graph=GRAPH):
        return field(1, call("CreateSession", field(1, graph))[1][0])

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
    assert call("RunStep", open_session(GRAPH[:-3]) + step(2))[3] == invalid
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
