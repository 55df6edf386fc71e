# What a step asks of the driver, and what becomes of the variables.
# RUN: %python %s %S/Inputs/train.mlir

import sys
import tempfile

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool
from standin import ON_CPU, assert_same, calls_of, driver, kinds_of, report_of
from training import DATA, MODEL, events_in, fields, folder

TRAIN = sys.argv[1]
PICKS = "--feed=picks=[3, 1, 4, 1, 5]"

# A steady step is one graph and one wait. It allocates nothing, and no variable leaves the GPU.
calls = calls_of(TRAIN, PICKS, "--steps=130")
assert kinds_of(calls[-200:]).keys() == {"graph", "wait", "unload"}, calls
assert (
    kinds_of(calls)["graph"] <= 130 >= kinds_of(calls)["wait"] - 1
    and not kinds_of(calls)["download"]
), calls

# Without checks or copies, short steps share a wait. Work that shares no memory runs side by side.
V = "tensor<64xf32>"
DECLARED = "\n".join(f'%{name} = dtf.variable "{name}" : {V}' for name in "abc")
apart = scratch(
    ".mlir",
    f"""func.func @init() {{
      {DECLARED}
      %zeros = dtf.constant dense<0.0> : {V}
      {" ".join(f"dtf.assign %{name}, %zeros : {V}" for name in "abc")}
      return
    }}
    func.func @main() {{
      {DECLARED}
      %ones = dtf.constant dense<1.0> : {V}
      {" ".join(f"dtf.assign_add %{name}, %ones : {V}" for name in "abcab")}
      return
    }}
    func.func @look() -> {V} {{
      {DECLARED}
      %value, %t = dtf.read %a : {V}
      return %value : {V}
    }}""",
)
with Cluster(worker=1) as cluster:
    with driver() as logged:
        cluster.start_all()
    tool("dtf-run", apart, cluster.connect(), "--init=init", "--steps=403")
    assert set(run(apart, cluster.connect(), "--entry=look")["value"]) == {806}
    assert "instantiate 5 in 2 levels" in logged(), logged()
    assert 403 / 8 <= kinds_of(logged())["wait"] < kinds_of(logged())["graph"], logged()
assert all(step["seconds"] > 0 for step in report_of(apart, "--steps=300")["steps"][100:])

# A step keeps its memory even if it has many sizes, which together are several times its peak.
ROWS = range(5120, 15360, 1024)
sizes = scratch(
    ".mlir",
    f"""func.func @main({", ".join(f"%a{n}: tensor<{n}x0xf32>" for n in ROWS)},
                        %b: tensor<0x1024xf32>) -> tensor<{len(ROWS)}x2x2xf32> {{
      %at = dtf.constant dense<0> : tensor<i64>
    """
    + "".join(
        f"""%zeros{n} = dtf.matmul %a{n}, %b
              : (tensor<{n}x0xf32>, tensor<0x1024xf32>) -> tensor<{n}x1024xf32>
            %few{n} = dtf.slice %zeros{n} from(%at, %at) steps [2, 2]
              : (tensor<{n}x1024xf32>) -> tensor<2x2xf32>
        """
        for n in ROWS
    )
    + f"""%y = dtf.pack {", ".join(f"%few{n}" for n in ROWS)} axis 0
            : ({", ".join(["tensor<2x2xf32>"] * len(ROWS))}) -> tensor<{len(ROWS)}x2x2xf32>
      return %y : tensor<{len(ROWS)}x2x2xf32>
    }}""",
)
empty = {f"a{n}": np.zeros((n, 0), "f4") for n in ROWS} | {"b": np.zeros((0, 1024), "f4")}
report = report_of(sizes, "--steps=6", feeds=empty)
assert (report["steps"][-1]["replayed"], report["steps"][-1]["issued"]) == (1, 0), report

# The report has the time of each step by the GPU's clock.
report = report_of(TRAIN, PICKS, "--steps=300")
assert len(report["steps"]) == 256 and not report["graph_failures"], report
assert all((step["replayed"], step["issued"]) == (1, 0) for step in report["steps"]), report
assert sum(step["seconds"] for step in report["steps"]) > 0
assert {module["code"] for module in report["modules"]} == {"compute_80"}, report
with driver(refuse="cuGraphInstantiateWithFlags:1-1000"):
    report = report_of(TRAIN, PICKS, "--steps=20")
assert (report["steps"][-1]["replayed"], report["steps"][-1]["issued"]) == (0, 1), report
assert_mentions(report["graph_failures"][0], "cuGraphInstantiateWithFlags")
said = tool("dtf-run", TRAIN, "--connect=127.0.0.1:1", "--gpu-report=x", status=2).stderr
assert_mentions(said, "--gpu-report", "the one that serves")
assert_mentions(tool("dtf-run", TRAIN, PICKS, f"--gpu-report={TRAIN}", status=1).stderr, TRAIN)

with (
    Cluster(worker=1) as on_gpu,
    Cluster(worker=1) as on_cpu,
    tempfile.TemporaryDirectory() as logs,
):
    on_gpu.start_all()
    on_cpu.start_all()
    gpu, cpu = [TRAIN, on_gpu.connect()], [TRAIN, on_cpu.connect(), ON_CPU]
    for side in (gpu, cpu):
        tool("dtf-run", *side, "--entry=init")
        tool("dtf-run", *side, PICKS, "--steps=20")
    assert_same(before := run(*gpu, "--entry=look"), run(*cpu, "--entry=look"))

    # A check that fails on the GPU is noticed late, but nothing after it has changed a variable.
    for flags in (
        ["--feed=picks=[3, 16]"],
        ["--feed=picks=[3, 16]", "--steps=9"],
        ["--entry=overwrite", f"--feed=picks={[0] * 15 + [16]}"],
    ):
        said = tool("dtf-run", *gpu, *flags, status=1).stderr
        assert_mentions(said, "'rows'", "GPU:0", "= 16 is not in [0, 16)")
        for name, value in run(*gpu, "--entry=look").items():
            np.testing.assert_array_equal(value, before[name])

    # A variable follows the programs that use it, from device to device.
    for side in (gpu, cpu):
        tool("dtf-run", *side, "--entry=init")
    for rules in ("on /cpu:0", "on /gpu:1", "on /gpu:0"):
        tool("dtf-run", *gpu, PICKS, "--steps=3", "--placement-rules=" + scratch(".rules", rules))
        tool("dtf-run", *cpu, PICKS, "--steps=3")
    assert_same(run(*gpu, "--entry=look"), run(*cpu, "--entry=look"))

    # Clients that train at once share the GPU's queue.
    for client in [on_gpu.spawn("dtf-run", *gpu, PICKS, "--steps=200") for _ in range(3)]:
        assert client.wait(120) == 0, client.stderr.read()
    assert np.isfinite(run(*gpu, "--entry=look")["w"]).all()

    # Checkpoints pass between the two kinds of device.
    for name, placement in (("gpu", []), ("cpu", [ON_CPU])):
        tool("dtf-run", TRAIN, PICKS, *placement, f"--logdir={logs}/{name}", "--steps=5")
    assert_same(
        run(TRAIN, "--entry=look", ON_CPU, f"--restore={logs}/gpu"),
        run(TRAIN, "--entry=look", f"--restore={logs}/cpu"),
    )

# Summaries of a GPU's tensors are the CPU's, and the graph beside them has all its edges.
losses = []
for placement in ([], [ON_CPU]):
    logdir = folder()
    tool("dtf-run", MODEL, DATA, *placement, f"--logdir={logdir}", "--summary-steps=2", "--steps=5")
    (file,) = logdir.rglob("events.*")
    events = list(events_in(file.parent))
    (graph,) = [event[4][0] for event in events if 4 in event]
    assert all(all(node.get(3, [])) for node in map(fields, fields(graph)[1]))
    values = [fields(value) for event in events if 5 in event for value in fields(event[5][0])[1]]
    losses.append(np.frombuffer(b"".join(v[2][0] for v in values if v[1] == [b"loss"]), "f4"))
assert len(losses[0]) == 3
np.testing.assert_allclose(*losses, rtol=1e-4)

# A loop whose counter is on the host never waits for a result, and a timeout still ends it.
loop = scratch(
    ".mlir",
    """!v = tensor<64xf32>
    func.func @main(%turns: tensor<i64>) -> !v {
      %zero = dtf.constant dense<0> : tensor<i64>
      %one = dtf.constant dense<1> : tensor<i64>
      %start = dtf.iota : !v
      %count, %y = dtf.while(%zero, %start) : (tensor<i64>, !v) -> (tensor<i64>, !v) {
      ^bb0(%i: tensor<i64>, %x: !v):
        %goes_on = dtf.compare ne %i, %turns : (tensor<i64>, tensor<i64>) -> tensor<i1>
        dtf.condition(%goes_on) %i, %x : tensor<i64>, !v
      } do {
      ^bb0(%i: tensor<i64>, %x: !v):
        %j = dtf.add %i, %one : tensor<i64>
        %next = dtf.cos %x : !v
        dtf.yield %j, %next : tensor<i64>, !v
      }
      return %y : !v
    }""",
)
assert kinds_of(calls_of(loop, "--feed=turns=100"))["download"] == 1
assert_mentions(
    tool("dtf-run", loop, "--feed=turns=-1", "--timeout=0.3", status=1).stderr, "timeout"
)
