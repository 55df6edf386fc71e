# While a task is down, requests fail and the server is not ready. The task gets its weights back.
# RUN: %onnx %s %S/Inputs/counter.mlir

import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import Cluster, assert_mentions, tool
from serving import Server, as_json, assert_refused, refusal_of, until

X = {"x": np.float32([1, 2])}
os.chdir((folder := tempfile.TemporaryDirectory()).name)
tool("dtf-run", sys.argv[1], "--clear-devices", "--logdir=log", "--stop-at-step=3")
MODEL = [sys.argv[1], "--entry=predict", "--restore=log", "--reload=false"]


def assert_outage(server, task):
    task.kill()
    task.wait()
    assert_refused(lambda: server.infer(X), "UNAVAILABLE", "lost a task")
    assert not server.is_ready() and not server.client.is_model_ready("m")
    assert server.post(as_json(X))[0] == 503
    assert server.client.is_server_live() and server.get("/v2/models/m")[0] == 200


def assert_serves(server):
    until(server.is_ready)
    assert server.infer(X)["y"].tolist() == [3, 6]


# The tasks that it has started, it starts again. A Ctrl-C does not reach them before it.
with Cluster(ps=1, worker=1) as cluster, Server(*MODEL, f"--cluster={cluster.file}") as server:
    own = server.process.pid
    (child,) = map(int, Path(f"/proc/{own}/task/{own}/children").read_text().split())
    assert os.getpgid(child) != os.getpgid(own)
    os.kill(child, signal.SIGKILL)
    server.await_message("all tasks have the model again")
    assert_serves(server)

with Cluster(ps=1, worker=1) as cluster:
    tasks = cluster.start_all()
    with Server(*MODEL, cluster.connect()) as server:
        for job in ("ps", "worker"):
            assert_outage(server, tasks[job, 0])
            tasks[job, 0] = cluster.start(job)
            assert_serves(server)
    # It leaves no state behind.
    assert "factor" not in tool("dtf-run", cluster.connect(), "--status").stdout

with Cluster(ps=1, worker=1) as cluster:
    own = [f"--cluster={cluster.file}", "--job_name=worker"]
    assert_mentions(refusal_of(*MODEL, *own, "--peer-timeout=0.2"), "/job:ps")
    with Server(*MODEL, *own, waits=False) as server:
        until(lambda: tool("sh", "-c", f"curl -s {server.http}/v2/health/live; :").stdout)
        assert not server.is_ready() and server.post(as_json(X))[0] == 503
        ps = cluster.start("ps")
        server.await_message("serving m")
        # The weights come from the server's own copy.
        shutil.rmtree("log")
        assert_outage(server, ps)
        cluster.start("ps")
        assert_serves(server)
        assert server.metric("dtf_loads_total", "recovered") == 1
