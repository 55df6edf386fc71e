# What Python's users expect: the cache, arrays without copies, progress, a plan that draws itself, and help.
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %python %s

import array
import fcntl
import inspect
import os
import pty
import select
import signal
import subprocess
import sys
import tempfile
import xml.etree.ElementTree as xml
from pathlib import Path

import dtf
import numpy as np
from harness import PATIENCE, Cluster, assert_mentions, scratch


def the_cache_is_used():
    def stamps():
        return {path: path.stat().st_ino for path in Path(cache).glob("*.cached-dtfb")}

    text = b"""func.func @main(%x: tensor<f32>) -> tensor<f32> {
      %y = dtf.neg %x on "/job:ps" : tensor<f32>
      return %y : tensor<f32>
    }"""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["DTF_CACHE_DIR"] = cache
        path, options = scratch(".mlir", text), {"allow_soft_placement": True, "cpu": "native"}
        for more in ({"cache": False}, {"place": lambda _: None}):
            dtf.compile(path, **options, **more)
        assert not stamps()
        # A hit says what the compiler said, and replaces no file.
        first, second = [], []
        bundle = dtf.compile(path, on_diagnostic=first.append, **options)
        stored = stamps()
        assert dtf.compile(path, on_diagnostic=second.append, **options) == bundle
        assert first and first == second and len(stored) == 1 and stamps() == stored
        (entry,) = stored
        entry.write_bytes(entry.read_bytes()[:-9])
        assert dtf.run(dtf.compile(path, **options), {"x": 2}) == {"y": -2}
        assert stamps() != stored
        Path(path).write_bytes(text.replace(b"neg", b"abs"))
        assert dtf.run(dtf.compile(path, **options), {"x": 2}) == {"y": 2}
        assert len(stamps()) == 2
    os.environ["DTF_CACHE_DIR"] = ""


def peak_bytes():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) << 10


def large_arrays_are_not_copied():
    graph = dtf.Graph()
    graph.fetch(graph.op("neg", graph.feed("x", "tensor<?xf32>"), name="y"))
    entry, x = dtf.Session().load(graph), np.ones(1 << 26, np.float32)
    before = peak_bytes()
    y = entry.run({"x": x})["y"]
    assert peak_bytes() - before < 1.5 * x.nbytes
    # The kernel has not worked in the caller's array, and the result outlives the entry.
    entry.close()
    assert x.min() == 1 and y.max() == -1


def arrays_stay_their_owners():
    program = b"""!v = tensor<65536xf32>
    func.func @keep(%x: !v) {
      %v = dtf.variable "v" : !v
      dtf.assign %v, %x : !v
      return
    }
    func.func @main(%x: !v) -> (!v, !v, !v, !v) {
      %v = dtf.variable "v" : !v
      %kept, %read = dtf.read %v : !v
      %same = dtf.identity %x : !v
      %made = dtf.neg %x : !v
      %again = dtf.identity %made : !v
      return %kept, %same, %made, %again : !v, !v, !v, !v
    }"""
    session, x = dtf.Session(), np.ones(65536, np.float32)
    session.load(program, "keep").run({"x": x})
    x += 1
    entry = session.load(program)
    for _ in range(2):
        results = list(entry.run({"x": x}).values())
        for result in results:
            result += 10
        assert [set(each) for each in (x, *results)] == [{2}, {11}, {12}, {8}, {8}]


def a_failed_step_gives_its_feeds_back():
    graph = dtf.Graph()
    x = graph.feed("x", "tensor<?xi32>")
    graph.fetch(graph.op("div", x, x, name="y"), graph.op("neg", x))
    entry = dtf.Session().load(graph)
    try:
        entry.run({"x": np.zeros(1 << 20, np.int32)})
    except dtf.Error as error:
        assert_mentions(str(error), "'y'")
    else:
        raise AssertionError("it divided by 0")
    assert (entry.run({"x": np.ones(1 << 20, np.int32)})["y"] == 1).all()


def other_libraries_arrays_go_in_and_out():
    class OnlyDLPack:
        def __dlpack__(self, **options):
            return x.__dlpack__(**options)

        def __dlpack_device__(self):
            return x.__dlpack_device__()

    graph = dtf.Graph()
    graph.fetch(graph.op("neg", graph.feed("x", "tensor<?xf32>"), name="y"))
    entry, x = dtf.Session().load(graph), np.arange(1 << 16, dtype=np.float32)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1)
    strided = np.repeat(x, 2)[::2]
    for value in (memoryview(x), array.array("f", x), unaligned, strided, OnlyDLPack()):
        y = entry.run({"x": value})["y"]
        assert np.array_equal(y, -x)
    assert np.shares_memory(np.from_dlpack(y), y) and not memoryview(y).readonly


def a_plan_draws_itself():
    root = Path(__file__).resolve().parents[2]
    cluster = (root / "examples/cluster.json").read_text()
    plan = dtf.plan(root / "examples/two_losses.mlir", cluster=cluster, entry="main")
    assert_mentions(repr(plan), "/job:ps", "predicted")
    assert "ps" in "".join(xml.fromstring(plan._repr_svg_()).itertext())
    path, os.environ["PATH"] = os.environ["PATH"], ""
    assert plan._repr_svg_() is None
    os.environ["PATH"] = path


def long_waits_show_progress():
    def await_text(text):
        shown = b""
        while text not in shown:
            assert select.select([terminal], [], [], PATIENCE)[0], shown
            shown += os.read(terminal, 4096)

    # It compiles until the cache's lock is free, and sends weights until the task goes on.
    script = """
import sys, dtf, numpy as np
graph = dtf.Graph()
table = graph.constant(np.arange(1 << 20))
graph.fetch(graph.op("gather", table, graph.feed("x", "tensor<i64>"), axis=0, name="y"))
session = dtf.Session(sys.argv[1])
bundle = session.compile(graph, cpu="native")
print(flush=True), input()
print(session.load(bundle).run({"x": 7})["y"])
"""
    terminal, theirs = pty.openpty()
    with Cluster(worker=1) as cluster, tempfile.TemporaryDirectory() as cache:
        task = cluster.start("worker")
        command = [sys.executable, "-c", script, cluster.addresses["worker"][0]]
        settings = {"env": os.environ | {"DTF_CACHE_DIR": cache}, "text": True}
        # Where standard error is no terminal, nothing is shown.
        said = subprocess.run(command, input="\n", capture_output=True, check=True, **settings)
        assert (said.stdout, said.stderr) == ("\n7\n", "")
        (entry,) = Path(cache).glob("*.cached-dtfb")
        entry.unlink()
        with open(entry.with_suffix(".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            child = cluster.enter_context(
                subprocess.Popen(command, stderr=theirs, **pipes, **settings)
            )
            cluster.callback(child.kill)
            await_text(b"dtf: compiling graph (")
        child.stdout.readline()
        task.send_signal(signal.SIGSTOP)
        print(file=child.stdin, flush=True)
        await_text(b"dtf: loading ")
        task.send_signal(signal.SIGCONT)
        assert child.stdout.read() == "7\n"


def public_names_have_help():
    for name in dtf.__all__:
        thing = getattr(dtf, name)
        members = inspect.getmembers(thing) if inspect.isclass(thing) else []
        own = [x for key, x in members if key[0] != "_" and inspect.isfunction(x)]
        assert all(map(inspect.getdoc, [thing, *own])), name
    assert {"carry", "auto_place", "hardware"} <= set(
        inspect.signature(dtf.Session.load).parameters
    )


large_arrays_are_not_copied()
the_cache_is_used()
arrays_stay_their_owners()
a_failed_step_gives_its_feeds_back()
other_libraries_arrays_go_in_and_out()
a_plan_draws_itself()
long_waits_show_progress()
public_names_have_help()
