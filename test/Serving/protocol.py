# Every element type goes in and comes out the same, in each encoding, and the metadata says so.
# RUN: %onnx %s

import gzip
import json

import grpc
import numpy as np
import tritonclient.grpc
import tritonclient.http
from harness import assert_mentions, scratch
from serving import Server, as_json, assert_refused, tensors_for
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import np_to_triton_dtype

VALUES = {"i1": np.array([True, False]), "!dtf.string": np.array(['é"<\n', ""], object)}
for bits in (8, 16, 32, 64):
    for mlir, name in [("i", "int"), ("ui", "uint")]:
        limits = np.iinfo(f"{name}{bits}")
        VALUES[f"{mlir}{bits}"] = np.array([limits.min, limits.max], limits.dtype)
    if bits > 8:
        special = [0.1, np.finfo(f"float{bits}").max, np.nan, -np.inf, np.inf]
        VALUES[f"f{bits}"] = np.array(special, f"float{bits}")
INPUTS = {f"x{index}": value for index, value in enumerate(VALUES.values())}


def echo(types):
    ports = [(f"%x{index}", f"tensor<?x{element}>") for index, element in enumerate(types)]
    results = ", ".join(f'{t} {{dtf.name = "y{x[2:]}"}}' for x, t in ports)
    names, tensors = (", ".join(each) for each in zip(*ports, strict=True))
    arguments = ", ".join(f"{x}: {t}" for x, t in ports)
    text = f"func.func @main({arguments}) -> ({results}) {{ return {names} : {tensors} }}"
    return scratch(".mlir", text)


def check(output_named):
    for name, value in INPUTS.items():
        got = output_named("y" + name[1:])
        if value.dtype == object:
            got = [x.decode() if isinstance(x, bytes) else x for x in got]
        np.testing.assert_array_equal(np.array(got, value.dtype), value, name)


def typed_request():
    request = service_pb2.ModelInferRequest(model_name="m", model_version="1", id="typed")
    for name, value in INPUTS.items():
        datatype = np_to_triton_dtype(value.dtype)
        tensor = request.inputs.add(name=name, datatype=datatype, shape=value.shape)
        field = datatype.lower() if datatype[-2:] == "64" else datatype.lower().rstrip("81632")
        items = [x.encode() for x in value] if field == "bytes" else value.tolist()
        getattr(tensor.contents, f"{'fp32' if field == 'fp' else field}_contents").extend(items)
    return request


with Server(echo(VALUES)) as server:
    web = tritonclient.http.InferenceServerClient(server.http)
    for client in (server.client, web):
        assert client.is_server_live() and client.is_server_ready()
        assert client.is_model_ready("m") and client.is_model_ready("m", "1")
        assert not client.is_model_ready("other") and not client.is_model_ready("m", "2")
    about = server.client.get_server_metadata(as_json=True)
    assert about == web.get_server_metadata() and "binary_tensor_data" in about["extensions"]
    described = [
        {"name": name, "datatype": np_to_triton_dtype(value.dtype), "shape": [-1]}
        for name, value in INPUTS.items()
    ]
    assert web.get_model_metadata("m")["inputs"] == described
    inputs = server.client.get_model_metadata("m").inputs
    assert [dict(name=x.name, datatype=x.datatype, shape=x.shape) for x in inputs] == described
    assert_refused(lambda: server.client.get_model_metadata("other"), "NOT_FOUND", "has m")
    assert_refused(lambda: server.client.load_model("m"), "UNIMPLEMENTED", "RepositoryModelLoad")

    for compression in (None, "gzip", "deflate"):
        check(server.infer(INPUTS, compression_algorithm=compression).get)
        given = tensors_for(tritonclient.http, INPUTS)
        check(web.infer("m", given, request_compression_algorithm=compression).as_numpy)

    # As people write it: any order, a byte order mark, line ends, nulls and unknown fields.
    request = json.loads(as_json(INPUTS, priority=1.5, more={"a": [1]})) | {"outputs": None}
    untidy = "\ufeff" + json.dumps(request, sort_keys=True, indent=2).replace("\n", "\r\n") + "\r\n"
    for body, headers in [
        (as_json(INPUTS), {}),
        (untidy.encode(), {}),
        (gzip.compress(untidy.encode()), {"Content-Encoding": "gzip"}),
        (iter([untidy[:50].encode(), untidy[50:].encode()]), {}),
    ]:
        status, reply = server.post(body, "m/versions/1", headers)
        assert status == 200 and reply["model_name"] == "m", reply
        check({each["name"]: each["data"] for each in reply["outputs"]}.get)

    # Only the outputs that are asked for come, in that order, and each in its own encoding.
    wanted = [tritonclient.http.InferRequestedOutput(y, y == "y1") for y in ("y2", "y1")]
    result = web.infer("m", tensors_for(tritonclient.http, INPUTS), outputs=wanted, request_id="7")
    reply = result.get_response()
    assert reply["id"] == "7" and [("data" in y) for y in reply["outputs"]] == [True, False]
    assert result.as_numpy("y1")[0].decode() == INPUTS["x1"][0]

    raw = INPUTS | {"x1": np.array([b"\xff\0"], object)}
    assert server.infer(raw)["y1"].tolist() == [b"\xff\0"]
    as_text = [tritonclient.http.InferRequestedOutput("y1", binary_data=False)]
    given = tensors_for(tritonclient.http, raw)
    assert_refused(lambda: web.infer("m", given, outputs=as_text), "400", "'y1'", "binary_data")
    empty = server.infer({name: value[:0] for name, value in INPUTS.items()})
    assert {value.shape for value in empty.values()} == {(0,)}

    channel = grpc.insecure_channel(server.grpc)
    assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"
    stub = service_pb2_grpc.GRPCInferenceServiceStub(channel)
    request = typed_request()
    try:
        stub.ModelInfer(request)
        raise AssertionError("FP16 has no field")
    except grpc.RpcError as error:
        assert_mentions(error.details(), "FP16", "raw_input_contents")

del VALUES["f16"]
INPUTS = {f"x{index}": value for index, value in enumerate(VALUES.values())}
with Server(echo(VALUES)) as server:
    stub = service_pb2_grpc.GRPCInferenceServiceStub(grpc.insecure_channel(server.grpc))
    reply = stub.ModelInfer(typed_request())
    assert reply.id == "typed"
    check(tritonclient.grpc.InferResult(reply).as_numpy)

with Server(echo(["bf16"])) as server:
    tensor = {"name": "x0", "datatype": "BF16", "shape": [2], "data": [1.5, 3.14]}
    assert server.post(json.dumps({"inputs": [tensor]}))[1]["outputs"][0]["data"] == [1.5, 3.140625]
    body = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    assert server.post(body)[1].endswith(b"\xc0\x3f\x49\x40")
