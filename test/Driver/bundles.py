# A bundle is one file with code, weights and trained values, and says so if it is damaged.
# RUN: %python %s

import shutil
import subprocess
from pathlib import Path

import numpy as np
from harness import PATIENCE, Cluster, assert_mentions, run, scratch, tool
from training import DATA, MODEL, folder, train
from weighty import compiled, layers, whole_numbers

rng = np.random.default_rng(2)
w = whole_numbers(rng, 256, 256)
np.save(feed := scratch(".npy"), x := whole_numbers(rng, 2, 256))
FEED = f"--feed=x={feed}"

# Equal weights are stored once.
bundle = compiled(layers([w, -w, w]))
sound = Path(bundle).read_bytes()
assert 2 * w.nbytes < len(sound) < 3 * w.nbytes
np.testing.assert_array_equal(run(bundle, FEED)["y"], x @ w @ -w @ w)


def piped(contents):
    command = ["dtf-run", "-", FEED, f"--output={(output := scratch('.npz'))}"]
    done = subprocess.run(command, input=contents, capture_output=True, timeout=PATIENCE)
    return np.load(output)["y"] if done.returncode == 0 else done.stderr.decode()


np.testing.assert_array_equal(piped(sound), x @ w @ -w @ w)
for contents, fault in [
    (sound[:-1], "cut short"),
    (sound[:60], "cut short"),
    (sound + b"\n", "bytes instead of"),
    (sound[:-4] + b"\x01\x02\x03\x04", "damaged"),
]:
    path = scratch(".dtfb", contents)
    assert_mentions(tool("dtf-run", path, FEED, status=1).stderr, path, fault)
    assert_mentions(piped(contents), fault)

# With trained values, it goes on as a run from the checkpoint would.
train(f"--logdir={(logdir := folder())}", "--steps=3")
trained = compiled(MODEL, f"--restore={logdir}")
served = compiled(MODEL, f"--restore={logdir}", "--entry=weights")
STEPS = [DATA, "--batch-size=4", "--steps=2"]
np.testing.assert_equal(run(trained, *STEPS), run(MODEL, *STEPS, f"--restore={logdir}"))
expected = run(MODEL, "--entry=weights", f"--restore={logdir}")
assert expected["count"] == 3

said = tool("dtf-compile", MODEL, f"--restore={logdir}", "--explain", status=2).stderr
assert_mentions(said, "--restore needs -o")
for source, flags, fault in [
    (MODEL, [f"--restore={logdir}", "--entry=init"], "there is no other entry"),
    (MODEL, [f"--restore={bundle}"], "has no trained values"),
    (MODEL, [f"--restore={logdir}/none"], "there is no checkpoint"),
    (Path(__file__).parent / "Inputs/version-1-job.mlir", [f"--restore={logdir}"], "not in the"),
]:
    output = scratch(".dtfb", "kept")
    assert_mentions(tool("dtf-compile", source, *flags, "-o", output, status=1).stderr, fault)
    assert Path(output).read_text() == "kept"
said = tool("dtf-compile", MODEL, f"--restore={trained}", "-o", trained, status=1).stderr
assert_mentions(said, "would replace the input")

shutil.rmtree(logdir)
np.testing.assert_equal(run(served), expected)
np.testing.assert_equal(run(MODEL, "--entry=weights", f"--restore={trained}"), expected)
run(trained, *STEPS, f"--logdir={(later := folder())}")
assert run(served, f"--restore={later}")["count"] == 5
damaged = scratch(".dtfb", Path(served).read_bytes()[:-1] + b"\xff")
assert_mentions(tool("dtf-run", damaged, status=1).stderr, damaged, "damaged")

# It runs from any task, and a second client finds the state as the first has left it.
with Cluster(ps=1, worker=2) as cluster:
    cluster.start_all()
    caller = cluster.connect("worker", 1)
    np.testing.assert_array_equal(run(bundle, FEED, caller)["y"], x @ w @ -w @ w)
    run(trained, *STEPS, caller)
    assert run(trained, "--entry=weights", caller)["count"] == 5

    FIRST = [f"--cluster={cluster.file}", "--job_name=worker", "--task_index=0"]
    free = compiled(layers([w]), *FIRST)
    np.testing.assert_array_equal(run(free, FEED, caller)["y"], x @ w)
    asking = "func.func @main() -> tensor<i64> { %i = dtf.task_index return %i : tensor<i64> }"
    counting = """func.func @main(%x: tensor<i64>) {
      %v = dtf.variable "v" : tensor<i64>
      dtf.assign %v, %x : tensor<i64>
      return
    }"""
    for bound in [
        compiled(layers([w], ["/job:worker/task:0"]), *FIRST),
        compiled(scratch(".mlir", asking), *FIRST),
        compiled(scratch(".mlir", counting), *FIRST, "--auto-place=latency"),
    ]:
        assert_mentions(tool("dtf-run", bound, caller, status=1).stderr, "to run from worker:0")
