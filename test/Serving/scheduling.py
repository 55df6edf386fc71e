# Batches, the queue's limits, deadlines, clients that stall or vanish, and stopping.
# RUN: %onnx %s

import os
import signal

import numpy as np
from harness import PATIENCE, assert_mentions, scratch
from serving import GATE, Server, as_json, assert_refused, first_output, until

PROGRAM = scratch(
    ".mlir",
    GATE
    + """
!rows = tensor<?x?xi64>
func.func @main(%ids: !rows, %scale: tensor<i64>) -> !rows {
  %table = dtf.constant dense<[10, 11, 12, 13]> : tensor<4xi64>
  %found = dtf.gather %table[%ids] axis 0 : (tensor<4xi64>, !rows) -> !rows
  %y = dtf.mul %found, %scale : (!rows, tensor<i64>) -> !rows
  return %y : !rows
}
func.func @running(%x: tensor<?xi64>) -> tensor<?xi64> {
  %y = dtf.scan sum %x axis 0 : tensor<?xi64>
  return %y : tensor<?xi64>
}""",
)
ENTRIES = [f"--entry={name}" for name in ("main", "running", "wait", "release")]


def lookup(ids, scale=1, **parameters):
    return as_json({"ids": np.int64(ids), "scale": np.int64(scale)}, **parameters)


def together(server, bodies, model="m"):
    """The replies to requests that have all waited, and the number of steps that they took."""
    blocker = server.block()
    connections = server.enqueue(bodies, model)
    before = server.metric("dtf_batch_size_count", f'"{model}"')
    blocker.close()
    replies = [server.finish(each) for each in connections]
    return replies, server.metric("dtf_batch_size_count", f'"{model}"') - before


LIMITS = ["--max-batch-size=6", "--max-queue=5", "--max-request-size=1M", "--queue-memory=1M"]
with Server(PROGRAM, *ENTRIES, "--concurrent-steps=1", *LIMITS) as server:
    # Requests share a step if their other sizes and their other inputs agree, and they fit.
    one, three = [[0, 1]], [[3, 2], [1, 1], [2, 0]]
    for requests, steps in [
        ([(one, 1), (three, 1), (one, 1)], 1),
        ([(one, 1), ([[2]], 1), (three, 1), ([[3]], 1)], 2),
        ([(one, 1), (one, 2), (three, 1)], 2),
        ([(three, 1), (three, 1), (one, 1)], 2),
        ([(one, 1), (np.zeros((0, 2)), 1)], 2),
    ]:
        replies, taken = together(server, [lookup(*each) for each in requests])
        assert taken == steps, (requests, taken)
        for (ids, scale), reply in zip(requests, replies, strict=True):
            np.testing.assert_array_equal(first_output(reply), (np.int64(ids) + 10) * scale)

    # A bad index fails its own request, and shows in no other.
    (first, bad, last), _ = together(server, [lookup(one), lookup([[0, 77]]), lookup(three)])
    assert first_output(first).tolist() == [[10, 11]] and first_output(last).shape == (3, 2)
    assert bad[0] == 400 and "77" in bad[1]["error"], bad

    replies, taken = together(server, [as_json({"x": np.int64([1, 2])})] * 3, "m.running")
    assert taken == 3 and [first_output(each).tolist() for each in replies] == [[1, 3]] * 3

    # A full queue refuses at once, and those who leave it or run out of time make room.
    blocker = server.block()
    waiting = server.enqueue([lookup(one)] * 5)
    status, reply = server.post(lookup(one))
    assert status == 429 and "queue is full" in reply["error"], reply
    inputs = {"ids": np.int64(one), "scale": np.array(1)}
    assert_refused(lambda: server.infer(inputs), "RESOURCE_EXHAUSTED", "queue is full")
    for connection in waiting:
        connection.close()
    until(lambda: server.metric("dtf_queued_requests") == 0)
    assert server.post(lookup(one, timeout=20000))[0] == 504
    assert_refused(lambda: server.infer(inputs, client_timeout=0.05), "DEADLINE_EXCEEDED")
    until(lambda: server.metric("dtf_queued_requests") == 0)

    # So does the bound on the memory of all requests.
    large = lookup(np.zeros((1, 100000)))
    (held,) = server.enqueue([large])
    status, reply = server.post(large)
    assert status == 429 and "limit of 1.0 MiB" in reply["error"], reply
    blocker.close()
    assert first_output(server.finish(held)).shape == (1, 100000)

    # A deadline cancels a step, which would otherwise hold the only place for ever.
    assert_refused(lambda: server.infer({}, "m.wait", client_timeout=0.2), "DEADLINE_EXCEEDED")
    assert server.post(as_json({}, timeout=200000), "m.wait")[0] == 504
    assert server.infer(inputs)["y"].tolist() == [[10, 11]]

    # Clients that stall in the headers or in the body hold up nobody.
    stalled = [server.connect() for _ in range(300)]
    for index, connection in enumerate(stalled):
        head = b"POST /v2/models/m/infer HTTP/1.1\r\nHost: a\r\nContent-Length: 900000\r\n"
        connection.sendall(head + b"\r\n{" * (index % 2))
    assert first_output(server.post(lookup(one))).tolist() == [[10, 11]]
    for connection in stalled:
        connection.close()

with Server(PROGRAM, *ENTRIES, "--timeout=0.2") as server:
    status, reply = server.post(as_json({}), "m.wait")
    assert status == 504 and "timeout of 0.2 s" in reply["error"], reply

# SIGTERM closes the ports, and finishes what has begun: a step, and a request that is half sent.
with Server(PROGRAM, *ENTRIES, "--concurrent-steps=2") as server:
    blocked = server.block()
    release = as_json({"token": np.array(5)}).encode()
    late = server.begin("/v2/models/m.release/infer", release[:9], {"Content-Length": len(release)})
    assert server.is_ready()
    os.killpg(server.process.pid, signal.SIGTERM)

    def is_closed():
        try:
            server.connect().close()
        except ConnectionError:
            return True

    until(is_closed)
    late.send(release[9:])
    assert server.finish(late)[0] == 200
    assert first_output(server.finish(blocked)) == 5
    assert server.process.wait(PATIENCE) == 0
    assert_mentions(server.log.read_text(), "m, m.main, m.running")
