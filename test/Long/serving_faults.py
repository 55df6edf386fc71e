"""64 clients send 100,000 requests to a split model, while its second task is killed three times.

Each must get its own right answer or an error, and the server's memory must stay flat. After
scripts/check, it takes a few minutes:

    PATH=$PWD/build/bin:$PATH PYTHONPATH=test/helpers build/onnx-oracle/bin/python test/Long/serving_faults.py
"""

import collections
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from harness import Cluster, assert_mentions
from onnx_models import expected, normal, write
from serving import Server, as_json, first_output, until
from tritonclient.utils import InferenceServerException

REQUESTS, CLIENTS = 100_000, 64
model = write(
    """g (float[n, 16] x) => (float[n, 16] y) {
      a = MatMul(x, first) b = Tanh(a) c = MatMul(b, second) d = Tanh(c)
      e = MatMul(d, third) f = Tanh(e) y = MatMul(f, last)
    }""",
    first=normal(16, 512, scale=0.2),
    second=normal(512, 512, scale=0.05),
    third=normal(512, 512, scale=0.05),
    last=normal(512, 16, scale=0.05),
)
rows = normal(REQUESTS + 3, 16)
wanted = expected(model, {"x": rows})["y"]
numbers, sent = itertools.count(), [0]


def call(server, client):
    outcomes = collections.Counter()
    while (number := next(numbers)) < REQUESTS:
        sent[0], own, began = number, slice(number, number + 1 + number % 3), time.monotonic()
        if client % 4:
            try:
                got = server.infer({"x": rows[own]})["y"]
            except InferenceServerException as error:
                assert "UNAVAILABLE" in error.status(), error
                got = None
        else:
            reply = server.post(as_json({"x": rows[own]}))
            got = None if reply[0] == 503 else first_output(reply)
        if got is None:
            outcomes["errors"] += 1
            outcomes["errors that took over a second"] += time.monotonic() - began > 1
            time.sleep(0.1)
        else:
            assert got.shape == wanted[own].shape and np.abs(got - wanted[own]).max() < 1e-4
            outcomes["right"] += 1
    return outcomes


with Cluster(worker=2) as cluster:
    task = cluster.start("worker", 1)
    place = [f"--cluster={cluster.file}", "--job_name=worker", "--task_index=0"]
    plan = ["--auto-place=throughput", "--open-size=64", "--log-device-placement"]
    with Server(model, *place, *plan) as server, ThreadPoolExecutor(CLIENTS) as pool:
        assert_mentions(server.log.read_text(), "task:1")
        clients = [pool.submit(call, server, client) for client in range(CLIENTS)]
        sizes = []
        for tenth in range(1, 10):
            until(lambda tenth=tenth: sent[0] >= tenth * REQUESTS // 10)
            sizes.append(server.megabytes())
            if tenth in (2, 4, 6):
                task.kill()
                until(lambda: not server.is_ready())
                time.sleep(1)
                task = cluster.start("worker", 1)
                until(server.is_ready)
        total = sum((client.result() for client in clients), collections.Counter())
        sizes.append(server.megabytes())

print(dict(total), "MiB at each tenth:", [round(size) for size in sizes])
assert total["right"] + total["errors"] == REQUESTS and 0 < total["errors"] < REQUESTS // 10
assert sizes[-1] < sizes[2] + 5
