# The large constants of a binary graph stay in its file, and mean what they would in memory.
# RUN: env PYTHONPATH=%S/../helpers:%S/../Long/Inputs:%S/../../python %python %s

import os
import re
import shutil
import sys
from pathlib import Path

import dtf
import numpy as np
from harness import assert_mentions, run, scratch, tool
from large_graph import attribute, nested, node, number, shape, write_graph
from training import folder

CODES = {"float32": 1, "float64": 2, "int32": 3, "uint8": 4, "int64": 9, "bool": 10, "float16": 19}
CONTENT, FLOATS, DOUBLES, STRING = 4, 5, 6, 7
PARAMETER = re.compile(r'#dtf\.parameter<"([^"]*)", offset = (\d+), size = (\d+)')
random = np.random.default_rng(0)
W = random.standard_normal((128, 128), np.float32)


def tensor(value, *fields):
    listed = b"".join(fields) or nested(CONTENT, value.tobytes())
    return number(1, CODES[value.dtype.name]) + nested(2, shape(*value.shape)) + listed


def constant(name, *tensors, rest=0):
    value = b"".join(nested(8, each, rest) for each in tensors)
    return node(name, "Const", attributes=attribute("value", value, rest), rest=rest)


def translate(path, *flags, **options):
    return tool(
        "dtf-translate", "--import-tensorflow", "--reference-weights", path, *flags, **options
    )


def stored_bytes(text):
    """What each parameter in the text names."""
    return [
        Path(file).read_bytes()[int(offset) :][: int(size)]
        for file, offset, size in PARAMETER.findall(text)
    ]


def from_a_pipe(path, *flags):
    return tool("sh", "-c", 'cat "$0" | dtf-translate --import-tensorflow - "$@"', path, *flags)


def every_encoding_gives_its_elements():
    raw, doubles = W.tobytes(), W.astype(np.float64)
    stored = {
        f"as_{kind}": (value := random.uniform(0, 99, 1 << 16).astype(kind), tensor(value))
        for kind in ("float16", "float32", "float64", "int32", "int64", "uint8")
    } | {
        "floats": (W, tensor(W, nested(FLOATS, raw))),
        "doubles": (doubles, tensor(doubles, nested(DOUBLES, doubles.tobytes()))),
        "type_last": (W, nested(CONTENT, raw) + number(1, 1) + nested(2, shape(*W.shape))),
        "replaced": (-W, tensor(W), nested(CONTENT, (-W).tobytes())),
        "unknown_field": (W, tensor(W) + nested(99, raw[::-1])),
        # Field 4 of an unknown group is not the tensor's.
        "in_a_group": (W, tensor(W) + b"\x7b" + nested(CONTENT, raw[::-1]) + b"\x7c"),
        "last_differs": (value := np.float32(np.arange(1 << 17) == (1 << 17) - 1), tensor(value)),
    }
    longer, mask = np.append(W, [W[-1, -1]] * 9), random.integers(0, 3, 1 << 16, np.uint8)
    joined = np.concatenate([W[0], W.ravel(), W[1], W.ravel()])
    parts = [nested(FLOATS, each.tobytes()) for each in (W[0], W, W[1], W)]
    inline = {
        "small": (value := W.ravel()[1:], tensor(value)),
        "alike": (value := np.full(1 << 17, 1.5, np.float32), tensor(value)),
        "bools": (mask != 0, tensor(mask != 0, nested(CONTENT, mask.tobytes()))),
        "last_repeats": (longer, tensor(longer, nested(FLOATS, raw))),
        "in_parts": (joined, tensor(joined, *parts[:3]), parts[3]),
        "overridden": (W[0], tensor(W[0], nested(CONTENT, raw), nested(CONTENT, W[0].tobytes()))),
        "string": (
            np.array(b"x" * (1 << 16)),
            number(1, STRING) + nested(CONTENT, b"\x80\x80\x04" + b"x" * (1 << 16)),
        ),
    }
    cases = stored | inline
    path = scratch(".pb", b"".join(constant(name, *cases[name][1:]) for name in cases))
    fetches = [f"--fetch={name}" for name in cases]
    text = translate(path, *fetches).stdout
    assert stored_bytes(text) == [value.tobytes() for value, *_ in stored.values()]
    assert "dense<1.5" in text
    inlined = from_a_pipe(path, *fetches).stdout
    assert "dtf.parameter" not in inlined
    for program in (path, scratch(".mlir", text), scratch(".mlir", inlined)):
        got = run(program, *fetches)
        for name, (value, *_) in cases.items():
            assert got[name].dtype == value.dtype and np.array_equal(got[name], value), name


def all_containers_and_their_functions_count():
    result = nested(4, nested(1, b"r") + nested(2, b"w:output:0"))
    signature = nested(1, nested(1, b"f") + nested(3, nested(1, b"r")))
    # A function's nodes are its field 3.
    library = nested(2, nested(1, signature + b"\x1a" + constant("w", tensor(W))[1:] + result))
    graph = constant("v", tensor(W.T)) + node("call", "f") + node("y", "Sub", "call", "v") + library
    for container in (graph, nested(2, graph), number(1, 1) + nested(2, nested(2, graph))):
        path = scratch(".pb", container)
        assert stored_bytes(translate(path, "--fetch=y").stdout) == [W.T.tobytes(), W.tobytes()]
        assert np.array_equal(run(path, "--fetch=y")["y"], W - W.T)
        for size in (len(container) - 1, len(container) // 2 + 999):
            error = translate(scratch(".pb", container[:size]), "--fetch=y", status=1).stderr
            assert_mentions(error, "damaged or cut short")


def large_values_are_checked_too():
    deep = nested(8, tensor(W))
    for _ in range(500):
        deep = nested(10, nested(2, nested(1, b"f") + nested(2, deep)))
    for graph, words in [
        (constant("y", tensor(W[0], nested(CONTENT, W.tobytes()))), "'y': 65536 bytes cannot hold"),
        (constant("y", tensor(W, nested(FLOATS, W.tobytes() + b"?"))), "damaged"),
        (node("y", "NoOp", attributes=attribute("f", deep)), "deeper than the limit of 100"),
    ]:
        assert_mentions(translate(scratch(".pb", graph), "--fetch=y", status=1).stderr, words)


def a_table_has_one_name_however_its_graph_arrives():
    keys = np.arange(1 << 13, dtype=np.int64)
    types = attribute("key_dtype", number(6, 9)) + attribute("value_dtype", number(6, 9))
    for name in (b"", b"shared"):
        named = attribute("shared_name", nested(2, name))
        graph = node("t", "HashTableV2", attributes=types + named) + constant("k", tensor(keys))
        path = scratch(".pb", graph + node("fill", "InitializeTableV2", "t", "k", "k"))
        first, second = (
            set(re.findall(r"#[0-9a-f]{16}", way(path, "--target=fill").stdout))
            for way in (translate, from_a_pipe)
        )
        assert first and first == second


def the_text_names_the_file_itself():
    (here := folder()).mkdir()
    (graph := here.resolve() / "graph.pb").write_bytes(constant("y", tensor(W)))
    (here / "link.pb").symlink_to(graph)
    with open(graph) as file:
        for name in ("graph.pb", "link.pb", "/dev/stdin"):
            text = translate(name, "--fetch=y", cwd=here, stdin=file).stdout
            assert PARAMETER.search(text)[1] == str(graph)
        program = scratch(".mlir", text)
        error = tool("dtf-compile", program, "-o", graph, status=1).stderr
        assert_mentions(error, "would replace the input")
        graph.write_bytes(constant("y", tensor(-W)))
        assert_mentions(tool("dtf-run", program, status=1).stderr, str(graph), "has changed")
        graph.unlink()
        assert "dense<" in translate("/dev/stdin", "--fetch=y", stdin=file).stdout


def the_cache_sees_every_byte_and_link():
    (here := folder()).mkdir()
    env = {**os.environ, "DTF_CACHE_DIR": str(folder()), "LD_DEBUG": "files"}

    def gives(value):
        """Returns whether the compiler was loaded."""
        flags = ("--fetch=y", f"--output={here}/y.npz")
        said = tool("dtf-run", here / "latest.pb", *flags, env=env).stderr
        assert np.array_equal(np.load(here / "y.npz")["y"], value)
        return "libdtf-compiler" in said

    (here / "latest.pb").symlink_to(first := here / "first.pb")
    first.write_bytes(constant("y", tensor(W)))
    assert gives(W) and not gives(W)
    before, changed = first.stat(), W.copy()
    changed[-1, -1] += 1
    first.write_bytes(constant("y", tensor(changed)))
    os.utime(first, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert gives(changed)
    (here / "latest.pb").unlink()
    (here / "latest.pb").symlink_to(shutil.move(first, here / "second.pb"))
    assert gives(changed)


def with_hole(start, size, end=b""):
    """A file with zeros in the middle, which take no room."""
    os.truncate(path := scratch(".pb", start), len(start) + size)
    with open(path, "ab") as file:
        file.write(end)
    return path


def peak_mib(*command):
    """A child starts with its parent's peak, so a small process measures it."""
    measure = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)"""
    *output, peak = tool(sys.executable, "-c", measure, *command).stdout.splitlines()
    return "\n".join(output), int(peak)


def a_file_may_pass_two_gib():
    size = 5 << 30
    head = number(1, 4) + nested(2, shape(size)) + nested(CONTENT, b"", size)
    start, end = constant("huge", head, rest=size), constant("y", tensor(W))
    rest = size + len(end)
    in_python = "import dtf, sys; dtf.compile(sys.argv[1], fetch='y', one_run=True, cpu='none')"
    for wrapped in (start, nested(2, start, rest), nested(2, nested(2, start, rest), rest)):
        path = with_hole(wrapped, size, end)
        report, peak = peak_mib("dtf-translate", "--inspect", path)
        assert "with 2 nodes" in report and peak < 500, peak
    assert np.array_equal(run(path, "--fetch=y")["y"], W)
    assert peak_mib(sys.executable, "-c", in_python, path)[1] < 500

    text = number(1, STRING) + nested(CONTENT, b"", size)
    error = translate(with_hole(constant("y", text, rest=size), size), "--fetch=y", status=1).stderr
    assert_mentions(error, "node 'y'", "larger than 2 GiB, unless it is numbers")
    note = node("y", "NoOp", attributes=attribute("note", nested(2, b"", size), size), rest=size)
    error = translate(with_hole(note, size), "--target=y", status=1).stderr
    assert_mentions(error, "apart from its large tensors of numbers", "larger than 2 GiB")


def weights_take_no_memory():
    size = 256 << 20
    head = number(1, 4) + nested(2, shape(size)) + nested(CONTENT, b"", size)
    path = with_hole(constant("y", head, rest=size) + b"\1", size - 1)
    command = ("dtf-translate", "--import-tensorflow", "--reference-weights", "--fetch=y")
    text, peak = peak_mib(*command, path)
    assert PARAMETER.search(text)[3] == str(size)
    assert peak < peak_mib(*command, scratch(".pb", constant("y", tensor(W))))[1] + 32


def a_chain_of_layers_runs():
    (here := folder()).mkdir()
    write_graph(here, width=600, layers=3, batch=2)
    got = dtf.run(here / "graph.pb", {"x": np.load(here / "x.npy")}, fetch="y")["y"]
    np.testing.assert_allclose(got, np.load(here / "y.npy"), atol=1e-5)


every_encoding_gives_its_elements()
all_containers_and_their_functions_count()
large_values_are_checked_too()
a_table_has_one_name_however_its_graph_arrives()
the_text_names_the_file_itself()
the_cache_sees_every_byte_and_link()
a_file_may_pass_two_gib()
weights_take_no_memory()
a_chain_of_layers_runs()
