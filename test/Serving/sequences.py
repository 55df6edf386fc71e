# Sequences keep their own state, within the limits, and stay with their version of the model.
# RUN: %onnx %s

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from onnx_models import write
from serving import Server, as_json, assert_refused, first_output, until


def running_sum(scale):
    return write(
        """g (int64[n] x, int64[seen] past) => (int64 y, int64[more] present) {
          scaled = Div(scale, x)
          present = Concat<axis = 0>(past, scaled)
          y = ReduceSum<keepdims = 0>(present)
        }""",
        scale=np.int64(scale),
    )


def add(server, key, *numbers, start=False, end=False):
    options = {"sequence_id": key, "sequence_start": start, "sequence_end": end}
    return server.infer({"x": np.int64(numbers)}, **options)["y"]


model = running_sum(12)
with Server(model, "--carry=present=past", "--max-sequences=8", "--sequence-memory=1K") as server:
    assert [each.name for each in server.client.get_model_metadata("m").inputs] == ["x"]

    def count_up(key):
        return [add(server, key, 12, start=turn == 0, end=turn == 19) for turn in range(20)]

    with ThreadPoolExecutor(8) as pool:
        for totals in pool.map(count_up, [1, 2, 3, 2**63 - 1, "a", "b", "é", "<"]):
            assert totals == list(range(1, 21))
    assert server.metric("dtf_sequences") == 0
    assert_refused(lambda: add(server, 1, 1), "FAILED_PRECONDITION", "no sequence '1'")
    # Without an id, nothing is kept.
    assert [add(server, 0, 4) for _ in range(2)] == [3, 3]

    # Both protocols reach one sequence, a failed step leaves it as it was, and it can start anew.
    assert add(server, 7, 1, start=True) == 12
    assert first_output(server.post(as_json({"x": np.int64([2])}, sequence_id=7))) == 18
    assert_refused(lambda: add(server, 7, 0), "INVALID_ARGUMENT")
    assert_refused(lambda: add(server, 7, *[1] * 200), "RESOURCE_EXHAUSTED", "limit of 1.0 KiB")
    assert add(server, 7, 3) == 22
    assert add(server, 7, 6, start=True) == 2
    assert_refused(lambda: add(server, 8, 0, start=True), "INVALID_ARGUMENT")
    assert server.metric("dtf_sequences") == 1

    for key in range(10, 17):
        add(server, key, 1, start=True)
    assert_refused(lambda: add(server, 17, 1, start=True), "RESOURCE_EXHAUSTED", "8 sequences")
    assert add(server, 16, 1, end=True) == 24

    os.replace(running_sum(120), model)
    server.await_message("newer version")
    assert (add(server, 7, 1), add(server, 17, 1, start=True)) == (14, 120)

with Server(model, "--carry=present=past", "--sequence-timeout=0.1") as server:
    add(server, 1, 1, start=True)
    until(lambda: server.metric("dtf_sequences") == 0)
    assert_refused(lambda: add(server, 1, 1), "FAILED_PRECONDITION", "expired")
