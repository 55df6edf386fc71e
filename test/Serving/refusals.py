# Bad requests get the protocol's status and a cause, cost little memory, and harm nobody else.
# RUN: %onnx %s

import gzip
import json

import grpc
import numpy as np
from harness import assert_mentions, scratch
from serving import Server, assert_refused, first_output
from tritonclient.grpc import service_pb2

PROGRAM = """func.func @main(%x: tensor<?x2xi8>) -> tensor<?x2xi8> {
  %y = dtf.neg %x : tensor<?x2xi8>
  return %y : tensor<?x2xi8>
}"""
SOUND = {"name": "x", "shape": [1, 2], "datatype": "INT8", "data": [1, 2]}
JSON_LENGTH = "Inference-Header-Content-Length"


def body(rest=(), **changes):
    return json.dumps({"inputs": [SOUND | changes], **dict(rest)})


def binary(contents, size=None, **changes):
    size = len(contents) if size is None else size
    text = body(data=None, parameters={"binary_data_size": size}, **changes).encode()
    return text + contents, {JSON_LENGTH: len(text)}


def nested(depth):
    return "[" * depth + "]" * depth


BAD = [
    ("", 400, "not valid JSON"),
    ("[]", 400, "must be a JSON object"),
    ("{}", 400, "no 'inputs'"),
    (body()[:-3], 400, "not valid JSON"),
    (body().replace(",", ";", 1), 400, "near byte"),
    (body() + "{}", 400, "more text follows"),
    (body().encode("utf-16"), 400, "not valid JSON"),
    (body(data="D").replace('"D"', nested(100000)), 400, "more than 64 deep"),
    (body({"other": "D"}).replace('"D"', nested(100)), 400, "more than 64 deep"),
    ('{"inputs": {}}', 400, "'inputs' must be a JSON array"),
    ('{"inputs": []}', 400, "lacks input 'x'"),
    (json.dumps({"inputs": [SOUND] * 2}), 400, "input 'x' twice"),
    (json.dumps({"inputs": [SOUND] * 5000}), 400, "more than 4096 inputs"),
    (body(name="<b>\n"), 400, r"no input '<b>\n'; it has x"),
    (body(name="x" * 2000), 400, "the limit is 1024"),
    (body({"outputs": [{"name": "z"}]}), 400, "no output 'z'; it has y"),
    (body({"outputs": [{"name": "y", "parameters": {"classification": 1}}]}), 400, "does not take"),
    (body({"parameters": {"timeout": "1s"}}), 400, "microseconds"),
    (body({"parameters": {"sequence_id": -1}}), 400, "positive integer"),
    (body({"parameters": {"sequence_id": 1}}), 400, "carries no state"),
    (body({"parameters": {"sequence_start": True}}), 400, "need a 'sequence_id'"),
    (body({"parameters": {"sequence_end": 1}}), 400, "true or false"),
    (body(datatype="INT9"), 400, "no datatype 'INT9'"),
    (body(datatype="INT16"), 400, "must be INT8 of the shape [-1, 2], but is INT16"),
    (body(shape=None), 400, "needs a 'shape'"),
    (body(shape=[2]), 400, "but is INT8 of the shape [2]"),
    (body(shape=[-1, 2]), 400, "negative size"),
    (body(shape=[1.5, 2]), 400, "'1.5'"),
    (body(shape=[1] * 40), 400, "more than 32 sizes"),
    (body(shape=[2**62, 2**62]), 413, "limit of 1.0 MiB"),
    (body(shape=[2**40, 0], data=[]), 413, "limit of 1.0 MiB"),
    (body(shape=[2**18, 2]), 400, "the data has fewer"),
    (body(data=None), 400, "either 'data'"),
    (body(data=[1]), 400, "has 2 elements, but the data has 1"),
    (body(data=[1, 2, 3]), 400, "the data has more"),
    (body(shape=[3, 2], data=[[1, 2, 3], [4, 5, 6]]), 400, "a list of 3 elements"),
    (body(data=[1, 128]), 400, "element 1: 128 is out of the range of INT8"),
    (body(data=[1, 2.5]), 400, "'2.5' is not a value of INT8"),
    (body(data=[1, None]), 400, "'null' is not a value"),
    (body(datatype="FP16", data=[1, 1e9]), 400, "out of the range of FP16"),
    (body(parameters={"shared_memory_region": "a"}), 400, "does not take"),
    (binary(b"abc"), 400, "takes 2 bytes, but the data has 3"),
    (binary(b"ab", 9), 400, "only 2 are left"),
    (binary(b"abc", 2), 400, "belong to no input"),
    (binary(b"\xff\xff\xff\xff1234", datatype="BYTES"), 400, "said to have 4294967295 bytes"),
    ((body(), {JSON_LENGTH: 999}), 400, "said to have 999 bytes"),
    ((body(), {JSON_LENGTH: "x"}), 400, "positive number"),
    ((body(), {"Content-Encoding": "br"}), 400, "gzip or deflate"),
    ((body(), {"Content-Encoding": "gzip"}), 400, "damaged"),
    ((gzip.compress(bytes(200 << 20), 1), {"Content-Encoding": "gzip"}), 413, "inflates to more"),
    # A client that sends all before it reads still gets the refusal.
    (bytes(200 << 20), 413, "has 209715200 bytes"),
    (iter([bytes(1 << 20)] * 200), 413, "the limit is 1.0 MiB"),
    ((b"", {"Content-Length": 2**50}), 413, "the limit is 1.0 MiB"),
]

with Server(scratch(".mlir", PROGRAM), "--max-request-size=1M", "--queue-memory=64M") as server:
    assert first_output(server.post(body())).tolist() == [[-1, -2]]
    before = server.megabytes("VmHWM")
    for request, status, words in BAD:
        contents, headers = request if isinstance(request, tuple) else (request, {})
        got, reply = server.post(contents, headers=headers)
        assert got == status, (words, got, reply)
        assert_mentions(reply["error"], words)
    assert server.metric("dtf_request_errors_total", 'model="m"', "http") == len(BAD)
    assert server.metric("dtf_requests_total") == len(BAD) + 1

    # Nothing that a client makes up becomes a label, or reaches the log.
    assert server.post(body(), "evil%22%0A")[0] == 404
    assert "evil" not in server.get("/metrics")[1].decode() + server.log.read_text()
    assert server.post(body(), "m/versions/2")[0] == 404
    assert server.get("/v2/models/m/infer")[0] == 405
    assert server.finish(server.begin("/v2/health/live", "x"))[0] == 405
    for path in ("/", "/v2/models", "/v2/models/m/config", "/v2/repository/index", "/%ff"):
        assert server.get(path)[0] == 404

    x = np.int8([[1, 2]])
    assert_refused(lambda: server.infer({"x": x}, "other"), "NOT_FOUND", "no model 'other'")
    assert_refused(lambda: server.infer({"x": x.T}), "INVALID_ARGUMENT", "[2, 1]")
    large = {"x": np.zeros((1 << 20, 2), np.int8)}
    assert_refused(lambda: server.infer(large), "RESOURCE_EXHAUSTED", "the limit is 1.0 MiB")
    huge = {"x": np.zeros((100 << 20, 2), np.int8)}
    assert_refused(lambda: server.infer(huge), "RESOURCE_EXHAUSTED")
    assert_refused(lambda: server.infer(huge, compression_algorithm="gzip"), "RESOURCE")

    def message(*raw, **contents):
        tensor = dict(name="x", datatype="INT8", shape=[1, 2], contents=contents)
        request = service_pb2.ModelInferRequest(inputs=[tensor], raw_input_contents=raw)
        return request.SerializeToString()

    channel = grpc.insecure_channel(server.grpc)
    for request, words in [
        (b"\xff", "not a ModelInferRequest"),
        (message(int_contents=[1, 300]), "300 is out of the range"),
        (message(fp32_contents=[1, 2]), "the data has 0 of INT8"),
        (message(b"ab", b"cd"), "1 inputs, but 2 raw"),
        (message(b"ab", int_contents=[1, 2]), "though the request has raw"),
        (b"\x2a\0" * 500000, "too many fields"),
    ]:
        try:
            channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")(request)
            raise AssertionError(words)
        except grpc.RpcError as error:
            assert_mentions(error.details(), words)
    assert server.infer({"x": x})["y"].tolist() == [[-1, -2]]
    assert server.megabytes("VmHWM") - before < 150
