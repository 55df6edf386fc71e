"""Times dtf-serve on MiniLM, beside the model in a process of its own and beside MLServer.

The load comes from h2load, which is in Debian's nghttp2-client. MLSERVER names the program of
`pip install mlserver onnxruntime`, which needs an environment of its own.
"""

import contextlib
import json
import os
import re
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from measuring import TOOLS, free_addresses, verdict
from onnx_models import MINILM, text
from onnx_peers import load
from tritonclient.grpc import InferenceServerClient, service_pb2

TOKENS, CLIENTS, TURNS, SECONDS = 64, 64, 3, 4
# Between an idle server's requests. Its threads have gone to sleep by then.
PAUSE = 0.02
FOLDER = Path((_folder := tempfile.TemporaryDirectory()).name)
FEEDS = text(1, TOKENS)
REQUEST = service_pb2.ModelInferRequest(
    model_name="m",
    inputs=[{"name": name, "datatype": "INT64", "shape": x.shape} for name, x in FEEDS.items()],
    raw_input_contents=[x.tobytes() for x in FEEDS.values()],
)
(FOLDER / "request").write_bytes(
    struct.pack(">BI", 0, REQUEST.ByteSize()) + REQUEST.SerializeToString()
)


class Ports(NamedTuple):
    http: str
    grpc: str


@contextlib.contextmanager
def running(*command: str | Path) -> Iterator[None]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.terminate()


def await_answer(ports: Ports, wanted: Any) -> None:
    for _ in range(600):
        with contextlib.suppress(OSError):
            urllib.request.urlopen(f"http://{ports.http}/v2/models/m/ready").close()
            break
        time.sleep(0.1)
    with InferenceServerClient(ports.grpc) as client:
        raw = client._client_stub.ModelInfer(REQUEST).raw_output_contents[0]
    np.testing.assert_allclose(np.frombuffer(raw, np.float32), wanted.ravel(), atol=1e-3)


@contextlib.contextmanager
def dtf_serve(wanted: Any, *flags: str, cores: str = "0,1") -> Iterator[Ports]:
    ports = Ports(*free_addresses(2))
    command = ["taskset", "-c", cores, str(TOOLS / "dtf-serve"), str(MINILM.path()), "--name=m"]
    with running(*command, f"--http={ports.http}", f"--grpc={ports.grpc}", *flags):
        await_answer(ports, wanted)
        yield ports


@contextlib.contextmanager
def pipeline(wanted: Any) -> Iterator[Ports]:
    (file := FOLDER / "cluster.json").write_text(json.dumps({"worker": free_addresses(2)}))
    task = [f"--cluster={file}", "--job_name=worker"]
    plan = [
        "--auto-place=throughput",
        "--open-size=batch_size=16",
        f"--open-size=sequence_length={TOKENS}",
    ]
    with (
        running("taskset", "-c", "1", TOOLS / "dtf-run", "--serve", *task, "--task_index=1"),
        dtf_serve(wanted, *task, "--task_index=0", *plan, cores="0") as ports,
    ):
        yield ports


@contextlib.contextmanager
def mlserver(wanted: Any, batch: int) -> Iterator[Ports]:
    http, grpc = free_addresses(2)
    settings = {
        "host": "127.0.0.1",
        "parallel_workers": 0,
        "debug": False,
        "metrics_endpoint": None,
    }
    ports = {"http_port": int(http.split(":")[1]), "grpc_port": int(grpc.split(":")[1])}
    model = {"name": "m", "implementation": "serving_peer.OnnxModel"}
    batching = {"max_batch_size": batch, "max_batch_time": 0.01 * (batch > 1)}
    (FOLDER / "settings.json").write_text(json.dumps(settings | ports))
    (FOLDER / "model-settings.json").write_text(
        json.dumps({**model, **batching, "parameters": {"uri": str(MINILM.path())}})
    )
    shutil.copy(Path(__file__).with_name("serving_peer.py"), FOLDER)
    with running("env", "-C", FOLDER, os.environ["MLSERVER"], "start", FOLDER):
        await_answer(Ports(http, grpc), wanted)
        yield Ports(http, grpc)


def call_times(ports: Ports, wanted: Any, *flags: str) -> list[float]:
    """The seconds that each gRPC call has taken."""
    (log := FOLDER / "log").unlink(missing_ok=True)
    url = f"http://{ports.grpc}/inference.GRPCInferenceService/ModelInfer"
    headers = ["-H", "content-type: application/grpc", "-H", "te: trailers"]
    command = ["h2load", url, *headers, f"--data={FOLDER}/request", f"--log-file={log}", *flags]
    report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    times = [int(line.split()[2]) * 1e-6 for line in log.read_text().splitlines()]
    # gRPC's errors have HTTP's status 200, but no data.
    assert int(re.findall(r"\((\d+)\) data", report)[0]) >= len(times) * wanted.nbytes, report
    return times


def rate(ports: Ports, wanted: Any) -> float:
    count = 400
    for _ in range(2):
        began = time.perf_counter()
        call_times(ports, wanted, f"-n{count}", f"-c{CLIENTS}")
        found = count / (time.perf_counter() - began)
        count = max(CLIENTS, int(found * SECONDS))
    return found


def idle_seconds(ports: Ports, wanted: Any) -> float:
    return statistics.median(call_times(ports, wanted, "-n100", f"--rps={1 / PAUSE}"))


def seconds_in_process(model: Callable[[Any], Any], rows: int, pause: float = 0) -> float:
    feeds, times = text(rows, TOKENS), list[float]()
    while sum(times) + pause * len(times) < SECONDS / 2:
        time.sleep(pause)
        began = time.perf_counter()
        model(feeds)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main() -> bool:
    model = load("dtf", MINILM.path())
    wanted = load("ONNX Runtime", MINILM.path())(FEEDS)
    servers: dict[str, Callable[[], contextlib.AbstractContextManager[Ports]]] = {
        "dtf-serve": lambda: dtf_serve(wanted),
        "dtf-serve on one core": lambda: dtf_serve(wanted, cores="0"),
        "dtf-serve as a pipeline": lambda: pipeline(wanted),
    }
    if "MLSERVER" in os.environ:
        servers["MLServer"] = lambda: mlserver(wanted, 1)
        servers["MLServer with batches of 16"] = lambda: mlserver(wanted, 16)
    rates: dict[str, float] = {}
    idle: dict[str, float] = {}
    for _ in range(TURNS):
        for rows in (1, 2, 4, 8, 16, 32, 64):
            name = f"in process, batches of {rows}"
            rates[name] = max(rates.get(name, 0), rows / seconds_in_process(model, rows))
        alone = seconds_in_process(model, 1, PAUSE)
        idle["in process"] = min(idle.get("in process", 1), alone)
        for name, start in servers.items():
            with start() as ports:
                idle[name] = min(idle.get(name, 1), idle_seconds(ports, wanted))
                rates[name] = max(rates.get(name, 0), rate(ports, wanted))
    for name, value in rates.items():
        print(f"{name}: {value:.0f} requests a second")
    for name, value in idle.items():
        print(f"{name}: {value * 1e3:.2f} ms when idle")

    best = max(value for name, value in rates.items() if name.startswith("in process"))
    one_core = rates["dtf-serve on one core"] / rates["dtf-serve as a pipeline"]
    return all(
        [
            verdict(
                "in process over served", best / rates["dtf-serve"], round(1 / 0.9, 3), "times"
            ),
            verdict("added when idle", (idle["dtf-serve"] - idle["in process"]) * 1e3, 0.5, "ms"),
            verdict("one core over the pipeline", one_core, round(1 / 1.7, 3), "times"),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
