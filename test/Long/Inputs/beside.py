"""beside.py MODULE...: imports those in this order, and then has each of them compute."""

import importlib
import socket
import sys

import numpy as np

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
x = np.arange(1 << 16, dtype=np.float32)


def use_dtf(dtf):
    graph = dtf.Graph()
    graph.fetch(graph.op("neg", graph.feed("x", "tensor<?xf32>"), name="y"))
    # With an address, the task starts gRPC.
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with dtf.Task({"worker": [address]}, "worker:0"):
        feed = modules["torch"].from_numpy(x) if "torch" in modules else x
        return dtf.Session(address).load(graph, cache=False).run({"x": feed})["y"]


def use_tensorflow(tf):
    return tf.function(tf.negative, jit_compile=True)(x)


def use_torch(torch):
    return -torch.from_dlpack(x)


def use_onnxruntime(onnxruntime):
    import onnx

    text = '<ir_version: 9, opset_import: ["" : 18]> g (float[n] x) => (float[n] y) { y = Neg(x) }'
    model = onnx.parser.parse_model(text).SerializeToString()
    return onnxruntime.InferenceSession(model).run(None, {"x": x})[0]


for name in [*modules, *modules]:
    np.testing.assert_array_equal(globals()[f"use_{name}"](modules[name]), -x)
