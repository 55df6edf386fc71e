# A call that the driver refuses fails one step, and spoils no state. Only a sticky error ends the GPU.
# RUN: env DTF_RUN=%build/bin/dtf-run PYTHONPATH=%S/../../python:%S/../helpers %python %s

import dtf
import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool
from standin import ON_CPU, driver, kinds_of

# Each variable changes in another way: in place, into new memory since its old value is still
# wanted, by an assignment, and by rows. All go up by 1 in a step, and by NaN from garbage.
# They are in f64, since cuBLAS gets no small product in f32.
M = "tensor<8x8xf64>"
NAMES = ["in_place", "moved", "assigned", "by_rows"]
DECLARED = "\n".join(f'%{name} = dtf.variable "{name}" : {M}' for name in NAMES)
READ = "\n".join(f"%{name}_now, %{name}_t = dtf.read %{name} : {M}" for name in NAMES)
PROGRAM = scratch(
    ".mlir",
    f"""func.func @init() {{
      {DECLARED}
      %zeros = dtf.constant dense<0.0> : {M}
      {" ".join(f"dtf.assign %{name}, %zeros : {M}" for name in NAMES)}
      return
    }}
    func.func @main(%x: {M}, %rows: tensor<8xi64>) -> ({M}, {M}) {{
      {DECLARED}
      %magnitude = dtf.abs %x : {M}
      %ones = dtf.matmul %magnitude, %x : {M}
      dtf.assign_add %in_place, %ones : {M}
      %before, %t0 = dtf.read %moved : {M}
      %moves = dtf.assign_add %moved, %ones : {M}
      %kept = dtf.identity %before after(%moves) : {M}
      %old, %t1 = dtf.read %assigned : {M}
      %new = dtf.add %old, %ones : {M}
      dtf.assign %assigned, %new : {M}
      %table, %t2 = dtf.read %by_rows : {M}
      %adds = dtf.assign_rows add %by_rows[%rows], %ones : {M}, tensor<8xi64>, {M}
      %kept_table = dtf.identity %table after(%adds) : {M}
      return %kept, %kept_table : {M}, {M}
    }}
    func.func @look() -> ({", ".join([M] * 4)}) {{
      {DECLARED}
      {READ}
      return {", ".join(f"%{name}_now" for name in NAMES)} : {", ".join([M] * 4)}
    }}""",
)
np.savez(feeds := scratch(".npz"), x=np.eye(8), rows=np.arange(8))
STEP = [PROGRAM, f"--feed={feeds}"]


def counts_on(cluster):
    held = run(PROGRAM, "--entry=look", cluster.connect()).values()
    for value in held:
        np.testing.assert_array_equal(value, value[0, 0] * np.eye(8))
    return np.array([value[0, 0] for value in held])


def task_with(cluster, **settings):
    with driver(**settings) as calls:
        cluster.start_all()
    tool("dtf-run", PROGRAM, "--entry=init", ON_CPU, cluster.connect())
    return calls


with Cluster(worker=1) as cluster:
    calls = task_with(cluster)
    tool("dtf-run", *STEP, cluster.connect())
    sound = kinds_of(calls())
assert sound["launch"] >= 5 and sound["copy"] == sound["matmul"] == 1, sound

# Refuse each call of the first step in turn.
for function, count in (
    ("cuLaunchKernel", sound["launch"]),
    ("cublasLtMatmul", 1),
    ("cuMemcpyHtoDAsync", sound["upload"]),
    ("cuMemcpyDtoDAsync", 1),
    ("cuMemcpyDtoHAsync", 2),
    ("cuMemsetD8Async", 1),
    ("cuModuleLoadDataEx", 1),
):
    for number in range(1, count + 1):
        with Cluster(worker=1) as cluster:
            task_with(cluster, refuse=f"{function}:{number}")
            said = tool("dtf-run", *STEP, cluster.connect(), status=1).stderr
            assert_mentions(said, function)
            assert "restarted" not in said, said
            after_failure = counts_on(cluster)
            assert set(after_failure) <= {0, 1}, (function, number, after_failure)
            tool("dtf-run", *STEP, cluster.connect(), "--steps=4")
            np.testing.assert_array_equal(counts_on(cluster), after_failure + 4)

# The error names the op, and nothing that comes after it in the run has any effect.
with Cluster(worker=1) as cluster:
    task_with(cluster, refuse="cublasLtMatmul:1")
    said = tool("dtf-run", *STEP, cluster.connect(), "--steps=5", status=1).stderr
    assert_mentions(said, "'ones'", "GPU:0")
    assert not counts_on(cluster).any()

# A step needs neither a graph nor its event.
for rule in ("cuGraphLaunch:1-3", "cuGraphInstantiateWithFlags:1", "cuEventRecord:2-30"):
    with Cluster(worker=1) as cluster:
        calls = task_with(cluster, refuse=rule)
        tool("dtf-run", *STEP, cluster.connect(), "--steps=20")
        assert kinds_of(calls())["refuse"] > 0 and set(counts_on(cluster)) == {20}

with Cluster(worker=1) as cluster:
    task_with(cluster, crash=2)
    for _ in range(2):
        said = tool("dtf-run", *STEP, cluster.connect(), status=1).stderr
        assert_mentions(said, "must be restarted", "CUDA_ERROR_ILLEGAL_ADDRESS")

# Work on constants is kept only once it is known to have succeeded. A session keeps its program.
ONCE = scratch(
    ".mlir",
    f"""!m = tensor<128x128xf64>
    func.func @main(%x: !m) -> !m {{
      %w = dtf.constant dense<{np.eye(128).tolist()}> : !m
      %square = dtf.matmul %w, %w transposed : !m
      %y = dtf.add %square, %x : !m
      return %y : !m
    }}""",
)
with driver(refuse="cublasLtMatmul:1") as calls:
    with dtf.Session() as session:
        entry = session.load(dtf.compile(ONCE, gpus=1))
        try:
            entry.run({"x": np.ones((128, 128))})
            raise AssertionError("the product was not refused")
        except dtf.Error as error:
            assert_mentions(str(error), "cublasLtMatmul")
        for _ in range(2):
            (y,) = entry.run({"x": np.ones((128, 128))}).values()
            np.testing.assert_array_equal(y, np.eye(128) + 1)
    assert kinds_of(calls()[-4:]).keys() == {"upload", "launch", "download", "wait"}, calls()
