# TensorFlow's containers are served, and a split model gives each of many clients its own answer.
# RUN: %onnx %s %S/../Import/Inputs/models

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from harness import Cluster, assert_mentions
from onnx_models import assert_close, expected, normal, write
from serving import Server, refusal_of

MODELS = sys.argv[1]
EXPECTED = np.load(f"{MODELS}/expected.npz")

with Server(f"{MODELS}/saved2", "--entry=serving_default", "--entry=index") as server:
    for name in ("m", "m.serving_default"):
        scores = server.infer({"features": EXPECTED["x"]}, name)["scores"]
        np.testing.assert_allclose(scores, EXPECTED["scores"], rtol=1e-4, atol=1e-5)
    words = np.array(["blue", "pink", "red"], object)
    assert server.infer({"words": words}, "m.index")["ids"].tolist() == [2, -1, 0]
assert_mentions(refusal_of(f"{MODELS}/saved1"), "--entry with one of parse, triple")

graph = [f"{MODELS}/checkpoint/model.meta", "--clear-devices", "--feed=x", "--fetch=y"]
with Server(*graph, "--fetch=found", f"--restore={MODELS}/checkpoint") as server:
    got = server.infer({"x": EXPECTED["x"]})
    np.testing.assert_allclose(got["y"], EXPECTED["y"], rtol=1e-4, atol=1e-5)
    assert got["found"].tolist() == [7, -1]

layers = "".join(f"h{i} = MatMul(x{i}, w{i})  x{i + 1} = Tanh(h{i})\n" for i in range(4))
model = write(
    f"g (float[n, 512] x0) => (float[n, 512] x4) {{ {layers} }}",
    **{f"w{i}": normal(512, 512, scale=0.05) for i in range(4)},
)
rows = normal(600, 512)
wanted = expected(model, {"x0": rows})["x4"]
plan = ["--auto-place=throughput", "--open-size=64", "--log-device-placement"]
with Cluster(worker=2) as cluster, Server(model, f"--cluster={cluster.file}", *plan) as server:
    assert_mentions(server.log.read_text(), "task:0", "task:1")

    def call(index):
        own = slice(3 * index, 3 * index + 1 + index % 3)
        assert_close(server.infer({"x0": rows[own]}), {"x4": wanted[own]})

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(call, range(200)))
