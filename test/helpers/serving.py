"""Starts dtf-serve, and calls it over HTTP and with Triton's clients."""

import http.client
import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import tritonclient.grpc
from harness import PATIENCE, assert_mentions, free_address, scratch, tool
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

os.environ["no_proxy"] = "*"

# Its entry `wait` ends only when `release` has run, or when its step is cancelled.
GATE = """
!gate = !dtf.queue<tensor<i64>>
func.func @wait() -> tensor<i64> {
  %gate = dtf.queue "gate" capacity 9 : !gate
  %token, %taken = dtf.dequeue %gate : !gate -> tensor<i64>
  return %token : tensor<i64>
}
func.func @release(%token: tensor<i64>) {
  %gate = dtf.queue "gate" capacity 9 : !gate
  dtf.enqueue %gate(%token : tensor<i64>) : !gate
  return
}
"""


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def as_json(inputs, **parameters):
    tensors = [
        {
            "name": name,
            "shape": x.shape,
            "datatype": np_to_triton_dtype(x.dtype),
            "data": x.tolist(),
        }
        for name, x in inputs.items()
    ]
    return json.dumps({"inputs": tensors, "parameters": parameters})


def tensors_for(over, inputs):
    return [
        over.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype)).set_data_from_numpy(x)
        for name, x in inputs.items()
    ]


def assert_refused(call, code, *words):
    try:
        call()
    except InferenceServerException as error:
        assert code in error.status(), error
        return assert_mentions(error.message(), *words)
    raise AssertionError(f"no {code}")


def refusal_of(*arguments, status=1):
    """What a server says that does not start."""
    places = [f"--http={free_address()}", f"--grpc={free_address()}"]
    return tool("dtf-serve", *places, *arguments, status=status).stderr


class Server:
    """It must end well on SIGTERM, when its block does."""

    def __init__(self, program, *flags, waits=True):
        self.http, self.grpc, self.log = free_address(), free_address(), Path(scratch(".log"))
        places = [f"--http={self.http}", f"--grpc={self.grpc}"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["dtf-serve", program, "--name=m", *places, *flags],
                stderr=log,
                start_new_session=True,
            )
        self.waits = waits

    def __enter__(self):
        if self.waits:
            self.await_message("serving m")
        self.client = tritonclient.grpc.InferenceServerClient(self.grpc)
        return self

    def __exit__(self, failure, *_):
        self.client.close()
        self.process.kill() if failure else self.process.terminate()
        status = self.process.wait(PATIENCE)
        if failure or status:
            print(self.log.read_text())
        assert failure or status == 0, status

    def await_message(self, text, count=1):
        until(lambda: self.log.read_text().count(text) >= count or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def connect(self):
        host, port = self.http.split(":")
        return socket.create_connection((host, int(port)), timeout=PATIENCE)

    def begin(self, path, body=None, headers=()):
        connection = http.client.HTTPConnection(self.http, timeout=PATIENCE)
        connection.request("GET" if body is None else "POST", path, body, dict(headers))
        return connection

    @staticmethod
    def finish(connection):
        reply = connection.getresponse()
        body = reply.read()
        connection.close()
        is_json = reply.headers["Content-Type"] == "application/json"
        return reply.status, json.loads(body) if is_json else body

    def get(self, path):
        return self.finish(self.begin(path))

    def post(self, body, model="m", headers=()):
        return self.finish(self.begin(f"/v2/models/{model}/infer", body, headers))

    def infer(self, inputs, model="m", **options):
        """Over gRPC. Returns the outputs by name."""
        result = self.client.infer(model, tensors_for(tritonclient.grpc, inputs), **options)
        return {each.name: result.as_numpy(each.name) for each in result.get_response().outputs}

    def metric(self, name, *labels):
        lines = re.findall(rf"^{name}(\{{.*\}}|) (\S+)$", self.get("/metrics")[1].decode(), re.M)
        return sum(float(value) for own, value in lines if all(each in own for each in labels))

    def is_ready(self):
        return self.get("/v2/health/ready")[0] == 200

    def block(self):
        """Takes a step of `GATE`, until the connection that it returns is closed."""
        before = self.metric("dtf_queue_seconds_count", "m.wait")
        connection = self.begin("/v2/models/m.wait/infer", as_json({}))
        until(lambda: self.metric("dtf_queue_seconds_count", "m.wait") > before)
        return connection

    def enqueue(self, bodies, model="m"):
        """While all steps are taken, returns a connection for each, once it is in the queue."""
        connections = []
        for body in bodies:
            before = self.metric("dtf_queued_requests")
            connections.append(self.begin(f"/v2/models/{model}/infer", body))
            until(lambda before=before: self.metric("dtf_queued_requests") > before)
        return connections

    def megabytes(self, field="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


def first_output(reply):
    status, body = reply
    assert status == 200, body
    return np.reshape(body["outputs"][0]["data"], body["outputs"][0]["shape"])
