# The Python package, and through it the C interface.
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %python %s %S/..

import contextlib
import logging
import os
import re
import signal
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dtf
import numpy as np
from harness import PATIENCE, Cluster, assert_mentions, run, scratch, tool
from weighty import compiled, layers, whole_numbers

TESTS = Path(sys.argv[1])
PROGRAM = b"""
!n = tensor<i64>
func.func @init() {
  %v = dtf.variable "v" : !n
  %zero = dtf.constant dense<0> : !n
  dtf.assign %v, %zero : !n
  return
}
func.func @main(%x: !n) -> !n {
  %v = dtf.variable "v" : !n
  dtf.assign_add %v, %x : !n
  %total, %read = dtf.read %v : !n
  return %total : !n
}
func.func @wait() -> !n {
  %q = dtf.queue "q" : !dtf.queue<!n>
  %item, %taken = dtf.dequeue %q : !dtf.queue<!n> -> !n
  return %item : !n
}
"""


@contextlib.contextmanager
def raises(kind, *words, code=None):
    try:
        yield
    except kind as error:
        assert_mentions(str(error), *words)
        assert code is None or error.code == code, error.code
    else:
        raise AssertionError(f"nothing was raised for {words}")


def signal_handlers():
    return [line for line in Path("/proc/self/status").read_text().split("\n") if "SigCgt" in line]


def tensors_come_back_as_they_went():
    graph, feeds = dtf.Graph(), {}
    numbers = np.arange(6).reshape(3, 2).T
    for element in ("f16", "f32", "f64", "i8", "i16", "i32", "i64", "ui8", "ui16", "ui32", "ui64"):
        feeds[element] = numbers.astype(f">{element[0]}{int(element.lstrip('fui')) // 8}")
    feeds |= {"i1": numbers > 2, "bf16": numbers.astype(np.float32) / 4}
    feeds["!dtf.string"] = np.array([[b"", b"a\0"], ["é".encode(), b"\xff"]], object)
    for element in feeds:
        graph.fetch(graph.feed(element, f"tensor<?x?x{element}>"))
    entry = dtf.Session().load(graph)
    assert entry.feeds["i1"] == entry.fetches["i1"] == ("bool", (None, None))
    for part in (slice(None), slice(0)):
        for name, got in entry.run({name: x[part] for name, x in feeds.items()}).items():
            assert got.dtype.name == feeds[name].dtype.name
            assert np.array_equal(got, feeds[name][part]), name


def feeds_keep_their_values():
    graph = dtf.Graph()
    graph.fetch(graph.feed("words", "tensor<?x!dtf.string>"), graph.constant([b"c\0\0"], "fixed"))
    for words in ([b"a\0", b"\0"], ["a\0", "\0"], (np.bytes_(b"a\0"), "\0")):
        got = dtf.run(graph, {"words": words})
        assert got["words"].tolist() == [b"a\0", b"\0"] and got["fixed"].tolist() == [b"c\0\0"]
    for element, large in [("f16", 70000), ("bf16", 3.4e38), ("f32", -1e39)]:
        (graph := dtf.Graph()).fetch(graph.feed("x", f"tensor<{element}>"))
        entry = dtf.Session().load(graph)
        assert entry.run({"x": -np.inf}) == {"x": -np.inf}
        with raises(dtf.Error, "feed 'x'", f"too large for {element}"):
            entry.run({"x": large})


def runs_refuse_what_does_not_fit():
    assert dtf.run(PROGRAM, {"x": 2}, steps=5) == {"total": 10}
    # A pipe can be read only once.
    out, into = os.pipe()
    os.write(into, PROGRAM), os.close(into)
    assert dtf.run(f"/dev/fd/{out}", {"x": 2}) == {"total": 2}
    entry = dtf.Session().load(PROGRAM)
    for feeds, options, words in [
        ({}, {}, "no value is fed for 'x' (i64[])"),
        ({"y": 1}, {}, "no feed 'y'; it has x"),
        ({"x": [1]}, {}, "'x' must be i64[], but is i64[1]"),
        ({"x": 0.5}, {}, "f64"),
        ({"x": 1}, {}, "not initialized"),
        ({"x": 1}, {"stepz": 2}, "stepz: there is no such option; did you mean 'steps'"),
        ({"x": 1}, {"steps": 0}, "steps: expected an integer"),
    ]:
        with raises(dtf.Error, words):
            entry.run(feeds, **options)
    with raises(TypeError, "complex"):
        entry.run({"x": 1j})
    bundle = dtf.compile(PROGRAM, cpu="native")
    with raises(dtf.Error, "damaged", code=15):
        dtf.Session().load(bundle[:-1])
    with raises(dtf.Error, "no entry 'other'", code=5):
        dtf.Session().load(bundle, "other")
    with raises(ValueError, "a bundle already"):
        dtf.Session().load(bundle, fetch="total")


def tasks_share_nothing_and_threads_share_all():
    def count(session):
        entry = session.load(PROGRAM)
        for _ in range(50):
            entry.run({"x": 1})

    task = dtf.Task()
    sessions = [dtf.Session(task), dtf.Session(task, namespace="other"), dtf.Session()]
    task.close()
    for session in sessions:
        session.load(PROGRAM, "init").run()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(count, [sessions[i] for i in (0, 0, 0, 1, 1, 2)]))
    assert [each.load(PROGRAM).run({"x": 0})["total"] for each in sessions] == [150, 100, 50]
    with raises(ValueError, "closed"):
        dtf.Session(task)


def an_entry_takes_its_constants_with_it():
    def program(seed):
        graph = dtf.Graph()
        x = graph.feed("x", "tensor<i64>")
        for job in ("ps", "worker"):
            table = graph.constant(np.arange(1 << 17) + seed)
            graph.fetch(graph.op("gather", table, x, axis=0, device=f"/job:{job}", name=job))
        return graph

    with Cluster(ps=1, worker=1) as cluster:
        cluster.start_all()
        session = dtf.Session(cluster.addresses["worker"][0])
        for seed in range(20):
            bundle = session.compile(program(seed), cpu="native")
            # The ps has one copy for both, which must outlast the first.
            first, second = session.load(bundle), session.load(bundle)
            assert first.run({"x": 1}) == second.run({"x": 1})
            first.close()
            assert second.run({"x": 2}) == {"ps": seed + 2, "worker": seed + 2}
            second.close()
        status = tool("dtf-run", cluster.connect(), "--status").stdout
    peaks = [float(each) for each in re.findall(r"peaked at (\S+) MiB", status)]
    assert len(peaks) == 2 and max(peaks) < 15, status


def a_process_may_fork_and_exit():
    script = """
import atexit, os, sys, dtf
graph = dtf.Graph()
graph.fetch(graph.op("neg", graph.feed("x", "tensor<i64>"), name="y"))
entry = dtf.Session().load(graph)
entry.run({"x": 1})
if os.fork() == 0:
    entry.run({"x": 1})
assert os.wait()[1] == 1 << 8
atexit.register(lambda: print(entry.run({"x": 3})["y"]))
"""
    result = tool(sys.executable, "-c", script)
    assert_mentions(result.stderr, "belongs to the process that forked this one")
    assert result.stdout == "-3\n", result


def a_wait_can_be_ended():
    with raises(dtf.Error, "timeout", code=4):
        dtf.run(PROGRAM, entry="wait", timeout=0.1)
    entry = dtf.Session().load(PROGRAM, "wait")
    with raises(dtf.Error, "timeout", code=4):
        entry.run(timeout=0.1)
    with raises(KeyboardInterrupt):
        threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        entry.run()


def the_compiler_calls_back():
    cluster = {"ps": ["p:1"], "worker": ["w:1"]}
    nodes, said = [], []
    dtf.compile(PROGRAM, entry="wait", cluster=cluster, cpu="none", place=nodes.append)
    assert dtf.Node("q", "dtf.queue", "", True) in nodes, nodes
    with raises(dtf.Error, "/jb:ps", "the callback's device for '"):
        dtf.compile(PROGRAM, entry="wait", place=lambda _: "/jb:ps")
    for way in (
        {"place": lambda node: "/job:ps" if node.name == "v" else None},
        {"placement_rules": "name v on /job:ps"},
    ):
        with raises(dtf.Error, "cannot place", "/job:ps"):
            dtf.compile(PROGRAM.replace(b"%v", b"%handle"), entry="main", **way)
    with raises(ZeroDivisionError):
        dtf.compile(PROGRAM, place=lambda _: 1 / 0)

    path = scratch(".mlir", PROGRAM.replace(b'"q" :', b'"q" on "/job:ps" :'))
    with raises(dtf.Error, "cannot place 'q'"):
        dtf.compile(path, entry="wait", on_diagnostic=said.append)
    assert (said[0].severity, *said[0][2:]) == ("error", "q", path, 16, 8), said
    said.clear()
    dtf.compile(path, entry="wait", on_diagnostic=said.append, allow_soft_placement=True)
    assert said and all(each.severity != "error" for each in said), said
    # A failure that has no place is heard too.
    said.clear()
    with raises(dtf.Error):
        dtf.compile(b"// nothing", on_diagnostic=said.append)
    assert len(said) == 1 and said[0].message == "the program has no public function to run", said


def the_builder_checks_each_op():
    graph = dtf.Graph()
    x, n = graph.feed("x", "tensor<?x2xf32>"), graph.constant(2, "n")
    v = graph.op("variable", shared_name="v", types="!dtf.variable<tensor<f32>>")
    for words, op, inputs, settings in [
        ("did you mean 'matmul'", "matmull", [x, x], {}),
        ("no value 'z'", "neg", ["z"], {}),
        ("'x' has no result 1", "neg", ["x:1"], {}),
        ("expected 2 operands", "add", [x], {}),
        ("operand #0", "neg", [v], {}),
        ("operand #0", "read", [x], {"types": "tensor<f32>"}),
        ("element type", "add", [x, n], {}),
        ("requires attribute 'axes'", "transpose", [x], {}),
        ("'reduction' failed", "reduce", [x], {"reduction": "most", "axes": [0]}),
        ("axis", "reduce", [x], {"reduction": "sum", "axes": [5]}),
        ("no attribute 'axis'; it has axes", "squeeze", [x], {"axis": 0}),
        ("must be given", "cast", [x], {}),
        ("not a list of types", "cast", [x], {"types": "tensor<"}),
        ("has 2 operands or lists", "print", [x, x, x], {"message": ""}),
        ("needs regions", "while", [x], {}),
        ("that name already", "neg", [x], {"name": "x"}),
        ("a name must not", "neg", [x], {"name": "a,b"}),
        ("/gpu:x", "neg", [x], {"device": "/gpu:x"}),
    ]:
        with raises(dtf.Error, words):
            graph.op(op, *inputs, **settings)
    with raises(dtf.Error, "neither a tensor nor a token"):
        graph.fetch(v)
    with raises(dtf.Error, "expected a type such as"):
        graph.feed("y", "f32")
    with raises(dtf.Error, "no other has"):
        graph.entry("main")

    square = graph.op("matmul", x, x, transpose_a=True, transpose_b=False)
    wide = graph.op("cast", square, types="tensor<2x2xi64>")
    graph.fetch(graph.op("compare", wide, n, comparison="gt", name="large"))
    graph.fetch(graph.op("concat", [x, square], axis=0, name="all"))
    graph.fetch(graph.op("transpose", x, axes=np.array([1, 0]), name="turned"))
    got = dtf.run(graph, {"x": [[1, 2]]})
    assert got["large"].tolist() == [[False, False], [False, True]]
    assert got["turned"].tolist() == [[1], [2]]
    assert got["all"].tolist() == [[1, 2], [1, 2], [2, 4]]


def models_get_their_variables():
    for name, signature in [("saved1", "triple"), ("saved2", "serving_default")]:
        model = TESTS / "Import/Inputs/models" / name
        entry = dtf.Session().load(model, signature)
        feeds = {
            name: np.full([size or 2 for size in shape], "b" if element == "string" else 1)
            for name, (element, shape) in entry.feeds.items()
        }
        wanted = run(model, f"--entry={signature}", feeds=feeds)
        for got in (entry.run(feeds), dtf.run(model, feeds, entry=signature)):
            assert got.keys() == wanted.keys() and all(np.all(got[k] == wanted[k]) for k in got)

    with tempfile.TemporaryDirectory() as logdir:
        tool("dtf-run", scratch(".mlir", PROGRAM), "--feed=x=7", f"--logdir={logdir}")
        assert dtf.run(PROGRAM, {"x": 3}, restore=logdir) == {"total": 10}
        session = dtf.Session()
        assert session.load(PROGRAM, restore=logdir).run({"x": 1}) == {"total": 8}
        with raises(dtf.Error, "overwrite"):
            session.load(PROGRAM, restore=logdir)
        assert session.load(PROGRAM, restore=logdir, overwrite=True).run({"x": 2}) == {"total": 9}


def bundles_bring_their_weights():
    w = whole_numbers(np.random.default_rng(0), 256, 256)
    program, x = layers([w]), np.ones((1, 256))
    path = compiled(program)
    for bundle in (path, Path(path).read_bytes(), dtf.compile(program)):
        np.testing.assert_array_equal(dtf.run(bundle, {"x": x})["y"], x @ w)
    assert dtf.Session().compile(path) == Path(path).read_bytes()
    with raises(dtf.Error, "damaged"):
        dtf.run(Path(path).read_bytes()[:-1] + b"\x01", {"x": x})

    # What is compiled from a file needs that file only if it is told so.
    graph = scratch("") + ".folder"
    tool(sys.executable, TESTS / "Long/Inputs/large_graph.py", graph, "--width=256", "--layers=2")
    options = {"feed": "x", "fetch": "y", "cpu": "native"}
    whole = dtf.compile(f"{graph}/graph.pb", **options)
    naming = dtf.compile(f"{graph}/graph.pb", reference_weights=True, **options)
    assert len(naming) < w.nbytes < len(whole)
    np.testing.assert_equal(dtf.run(naming, {"x": x}), expected := dtf.run(whole, {"x": x}))
    os.truncate(f"{graph}/graph.pb", w.nbytes)
    np.testing.assert_equal(dtf.run(whole, {"x": x}), expected)
    with raises(dtf.Error, "graph.pb' is cut short"):
        dtf.run(naming, {"x": x})

    with tempfile.TemporaryDirectory() as logdir:
        tool("dtf-run", source := scratch(".mlir", PROGRAM), "--feed=x=7", f"--logdir={logdir}")
        path = compiled(source, f"--restore={logdir}")
    for bundle in (path, Path(path).read_bytes()):
        assert dtf.run(bundle, {"x": 3}) == {"total": 10}


def a_task_here_is_part_of_a_cluster():
    def on_ps(node):
        return "/job:ps" if node.is_resource else None

    with Cluster(ps=1, worker=1) as cluster:
        with raises(dtf.Error, "several tasks"):
            dtf.Task(cluster.addresses)
        cluster.start("worker")
        session = dtf.Session(cluster.addresses["worker"][0], peer_timeout=PATIENCE)
        # The ps starts when the step has said that it waits for it.
        notices = logging.Handler()
        heard = threading.Event()
        notices.emit = lambda record: "/job:ps" in record.getMessage() and heard.set()
        logging.getLogger("dtf").addHandler(notices)
        with ThreadPoolExecutor() as pool:
            initialized = pool.submit(session.load(PROGRAM, "init", place=on_ps).run)
            assert heard.wait(PATIENCE)
            ps = dtf.Task(cluster.addresses, "ps:0")
            initialized.result()
        with raises(dtf.Error, "in use"):
            dtf.Task(cluster.addresses, "ps:0")
        assert session.load(PROGRAM, place=on_ps).run({"x": 3}) == {"total": 3}
        assert "'v'" in tool("dtf-run", cluster.connect("ps"), "--status").stdout
        assert not ps.wait(0)
        tool("dtf-run", cluster.connect(), "--shutdown")
        assert ps.wait(PATIENCE)
    with raises(dtf.Error, "did not answer", code=14):
        dtf.Session(cluster.addresses["worker"][0], peer_timeout=0.1)


# A shell has Ctrl-C ignored in what it starts in the background.
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Thread(target=int).start()
before = signal_handlers()
with tempfile.TemporaryFile() as printed:
    own = [os.dup(1), os.dup(2)]
    for file in (1, 2):
        os.dup2(printed.fileno(), file)
    try:
        tensors_come_back_as_they_went()
        feeds_keep_their_values()
        runs_refuse_what_does_not_fit()
        tasks_share_nothing_and_threads_share_all()
        an_entry_takes_its_constants_with_it()
        a_process_may_fork_and_exit()
        a_wait_can_be_ended()
        the_compiler_calls_back()
        the_builder_checks_each_op()
        models_get_their_variables()
        bundles_bring_their_weights()
        a_task_here_is_part_of_a_cluster()
    finally:
        os.dup2(own[0], 1), os.dup2(own[1], 2)
    printed.seek(0)
    assert not (text := printed.read()), text
assert signal_handlers() == before, "the libraries have taken over signals"
