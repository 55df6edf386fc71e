"""seed.py parsers|compiler FOLDER writes sound inputs for each parser of that fuzzer, in its order."""

import gzip
import io
import re
import struct
import sys
import warnings
import zlib
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parent.parent.parent
sys.path.insert(0, str(TESTS / "helpers"))

from pictures import png_of  # noqa: E402


def saved(save, *arrays):
    save(file := io.BytesIO(), *arrays)
    return file.getvalue()


def field(number: int, *parts: bytes) -> bytes:
    return bytes([number * 8 + 2, sum(map(len, parts))]) + b"".join(parts)


def feature_map(number: int, wrap: bool) -> bytes:
    """A feature of each type, or with `wrap` a list of two."""
    features = {
        b"f": field(2, field(1, struct.pack("<2f", 1, 2))),
        b"i": field(3, b"\x08\x01", field(1, b"\x80\x01")),
        b"s": field(1, field(1, b"ab"), field(1)),
    }
    values = {key: field(1, each) * 2 if wrap else each for key, each in features.items()}
    return field(number, *(field(1, field(1, key), field(2, each)) for key, each in values.items()))


def with_each_setting(settings: range, *inputs: bytes) -> list[bytes]:
    return [bytes([setting]) + each for setting in settings for each in inputs]


def json_request(rest: bytes, binary: bytes = b"") -> bytes:
    text = b"""{"id": "i", "parameters": {"sequence_id": 7, "sequence_end": true, "timeout": 5},
        "inputs": [{"name": "x", "datatype": %s}],
        "outputs": [{"name": "x", "parameters": {"binary_data": false}}]}"""
    return bytes([len(binary)]) + text % rest + binary


def protobuf_request(datatype: bytes, contents: bytes = b"") -> bytes:
    tensor = field(5, field(1, b"x"), field(2, datatype), field(3, b"\1\2"), contents)
    parameter = field(4, field(1, b"sequence_id"), field(2, b"\x10\7"))
    return field(1, b"m") + parameter + tensor + field(6, field(1, b"x"))


TFRECORD = bytes.fromhex("020000000000000078270b3461621cb0f0f4")
RECORDS = [b"a\r\n\nb", b'"a\n""",1\r\n2,\r', b"abcdef", TFRECORD * 2]
JPEGS = [path.read_bytes() for path in sorted(TESTS.glob("Fuzz/Inputs/*.jpg"))]
PNGS = [png_of(0, 1), png_of(2, 16, True), png_of(3, 2, True), png_of(4, 8), png_of(6, 8)]
ENTRY = b"\x08\x07\x12\x04\x12\x02\x08\x01\x28\x06"
SLICED = b"\x08\x01\x12\x04\x12\x02\x08\x04\x3a\x06\x0a\x04\x08\x01\x10\x02"
PARSERS = [
    [
        saved(np.save, array)
        for array in (np.eye(2).T, np.array(["é", "ab"]), np.arange(3, dtype=">i2"))
    ],
    [saved(np.savez_compressed, np.arange(4)), saved(np.savez, np.ones(1))],
    [b"[[1, 2.5], [3, 4]]", b'["a"]'],
    [
        b'{"ps": ["a:1"], "worker": {"3": {"host": "[::1]:2", "cpus": 2}}}',
        b"{'cluster': {'a': ('b:1',)}, 'task': {'type': 'a'}}",
    ],
    [b"/job:ps/replica:0/task:1/device:GPU:*", b"cpu:0"],
    [b"r[1-2]n[08-10,12],other"],
    [(TESTS / "Driver/Inputs/version-1.dtfb").read_bytes()[:200]],
    [
        b"\x0a\x05\x08\x0e\x12\x01\x02\x12\x09\x01\0\0\0\0\0\0\0a",
        b"\x0a\x05\x08\x04\x12\x01\x08\x12\x0812345678\x18\x01",
    ],
    [b"\x08\x07\x12\x04\x12\x02\x08\x02\x22\x05\x01\x02abc"],
    [(TESTS / "Import/Inputs/models/checkpoint/model.index").read_bytes()],
    [b"10 4 5,5:-"],
    [b'model_checkpoint_path: "a\\303"\nall_model_checkpoint_paths: "/b"\n'],
    [bytes([1, 118, len(entry)]) + entry + b"\0\x01abcde" for entry in (ENTRY, SLICED)],
    [b"\x0b\0\0\0\x0a\x09\x0a\x05\x08\x03\x12\x01\x02\x10\x04abcd"],
    [b"a.mlir\0--steps\x002\0--gpu_memory_limit=8G\0--listen=[::1]:2\0--timeout=.5", b"ps:1"],
    [
        bytes([4 * packing + kind]) + pack(contents)
        for packing, pack in enumerate((bytes, zlib.compress, gzip.compress))
        for kind, contents in enumerate(RECORDS)
    ],
    with_each_setting(range(0, 16, 4), b'1,2.5,"a""b"', b'NA,"x",1e3,\n'),
    with_each_setting(range(16), feature_map(1, False) + feature_map(2, True)),
    [
        b"\x02 -1.5e3",
        b"\x02\x08\x01\x12\x04\x12\x02\x08\x03\x2a\x04\0\0\0\x40",
        b"\x06\x08\x03\x12\x04\x12\x02\x08\x02\x3a\x02\x01\x02",
        b"\x0d\x08\x07\x12\x04\x12\x02\x08\x02\x22\x05\x01\x02abc",
    ],
    with_each_setting(range(0, 96, 7), *JPEGS) + with_each_setting(range(12), *PNGS),
    [
        json_request(b'"FP16", "shape": [2, 2], "data": [[1.5, -2e1], [NaN, -Infinity]]'),
        json_request(b'"UINT64", "data": [18446744073709551615], "shape": [], "x": {"y": [null]}'),
        json_request(b'"BYTES", "shape": [2], "data": ["\\u00e9\\"", ""]'),
        json_request(b'"BOOL", "shape": [1, 2], "data": [true, false]'),
        json_request(b'"INT8", "shape": [2], "parameters": {"binary_data_size": 2}', b"ab"),
        json_request(b'"BYTES", "shape": [1], "parameters": {"binary_data_size": 5}', b"\1\0\0\0a"),
    ],
    [
        protobuf_request(b"INT8", field(5, field(2, b"\1\2"))),
        protobuf_request(b"FP32", field(5, field(6, bytes(8)))),
        protobuf_request(b"BYTES", field(5, field(8, b"a"), field(8))),
        protobuf_request(b"BYTES") + field(7, b"\1\0\0\0a\0\0\0\0"),
        protobuf_request(b"BF16") + field(7, b"abcd"),
    ],
    [b"/v2/models/m/versions/1/infer", b"/v2/health/ready"],
]


def fields_of(message):
    """Yields the number, the contents and the whole encoding of each field that has a length."""
    stream = io.BytesIO(message)

    def varint():
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte - 128 + 128 * varint()

    while (start := stream.tell()) < len(message):
        tag, value = varint(), varint()
        if tag % 8 == 2:
            yield tag // 8, stream.read(value), message[start : stream.tell()]


def small_graphs(graph):
    """For each kind of op, the smallest graphs that end in one, with the functions that they call."""
    nodes, functions, by_op = {}, {}, {}
    for number, contents, whole in fields_of(graph):
        parts = [(n, part) for n, part, _ in fields_of(contents)]
        if number == 1:
            inputs = [part.lstrip(b"^").split(b":")[0] for n, part in parts if n == 3]
            nodes[dict(parts)[1]] = dict(parts)[2], inputs, whole
        for n, function, encoded in fields_of(contents) if number == 2 else ():
            if n == 1:
                functions[next(fields_of(next(fields_of(function))[1]))[1]] = encoded
    for name, (op, _, _) in nodes.items():
        needed = [name]
        for each in needed:
            needed += dict.fromkeys(x for x in nodes[each][1] if x not in needed)
        by_op.setdefault(op, []).append(b"".join(nodes[each][2] for each in reversed(needed)))
    for graphs in by_op.values():
        for part in sorted(graphs, key=len)[:2]:
            left = dict(functions)
            while called := next((name for name in left if name in part), None):
                size = len(encoded := left.pop(called))
                length = [size % 128 + 128, size // 128 % 128 + 128, size // 128**2]
                part += b"\x12" + bytes(length) + encoded
            yield part + b"\x22\x02\x08\x7f"


def onnx_models():
    """The standard's own cases, a few for each op, and a decoder in ONNX Runtime's ops."""
    import onnx.backend.test.loader
    from onnx_models import Decoder

    warnings.simplefilter("ignore")
    by_ops = {}
    for case in onnx.backend.test.loader.load_model_tests(kind="node"):
        graph = case.model.graph
        # Shapes and axes are constants, as exporters write them.
        for port, value in list(zip(graph.input, case.data_sets[0][0], strict=False))[1:]:
            if isinstance(value, np.ndarray) and value.dtype == np.int64 and value.size <= 10:
                graph.initializer.append(onnx.numpy_helper.from_array(value, port.name))
        if case.model.ByteSize() < 3000 and len(graph.node) < 3:
            by_ops.setdefault(graph.node[0].op_type, []).append(case.model.SerializeToString())
    Decoder.WIDTH, Decoder.HEADS, Decoder.GROUPS = 64, 2, 1
    decoder = Path(Decoder(is_fused=True).path).read_bytes()
    return [decoder, *(x for models in by_ops.values() for x in models[:: len(models) // 4 + 1])]


def compiler_seeds():
    inputs = TESTS / "Import/Inputs"
    graphs = [gzip.decompress(path.read_bytes()) for path in sorted(inputs.glob("*.pb.gz"))]
    graphs += [path.read_bytes() for path in sorted(inputs.glob("*.pb"))]
    saved = (inputs / "models/saved2/saved_model.pb").read_bytes()
    texts = [path.read_bytes() for path in sorted(TESTS.glob("Dialect/*.mlir"))]
    parts = [part for graph in graphs for part in small_graphs(graph) if len(part) < 10000]
    return [
        parts,
        [(inputs / "models/checkpoint/model.meta").read_bytes()],
        [saved.replace(b"FromTextFile", b"FromTextNone")],
        [
            (inputs / "models/saved1/saved_model.pbtxt").read_bytes(),
            b'node { name: "y" op: "NoOp" }',
        ],
        [b"a\t1\r\nb\t2\n"],
        [re.sub(rb" *//.*\n", b"", part) for text in texts for part in text.split(b"// -----\n")],
        [b'kind {Mat,Conv}* name "a/[b-c]?" on /job:ps # why\non cpu:0\n', b"/job:a=/job:b/task:1"],
        [saved, *parts[::20]],
        onnx_models(),
    ]


folder = Path(sys.argv[2])
folder.mkdir(parents=True, exist_ok=True)
for parser, inputs in enumerate(PARSERS if sys.argv[1] == "parsers" else compiler_seeds()):
    for number, contents in enumerate(inputs):
        Path(folder, f"seed-{parser}-{number}").write_bytes(bytes([parser]) + contents)
