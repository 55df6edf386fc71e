# Parameters go from their file to a GPU in pieces, once, and the host never holds them whole.
# RUN: %python %s

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool
from standin import driver
from weighty import compiled, layers, whole_numbers


def uploads_in(calls):
    return [int(call.split()[1]) for call in calls if call.startswith("upload")]


rng = np.random.default_rng(0)
w, x = whole_numbers(rng, 128, 128), whole_numbers(rng, 2, 128)
# One task has the same weights packed for its CPU, and as they are for its GPU.
bundle = compiled(layers([w, w], ["/gpu:0", "/cpu:0"]), "--gpu-arch=sm_80")
with driver() as calls:
    np.testing.assert_array_equal(run(bundle, "--steps=6", feeds={"x": x})["y"], x @ w @ w)
assert uploads_in(calls()).count(w.nbytes) == 1, calls()

# These 16 MiB are more than the task's host may hold.
w, x = whole_numbers(rng, 2048, 2048), whole_numbers(rng, 1, 2048)
np.save(feed := scratch(".npy"), x)
LIMIT = "--memory-limit=12M"
bundle = compiled(layers([w], ["/gpu:0"]), "--gpu-arch=sm_80")
with driver() as calls:
    np.testing.assert_array_equal(run(bundle, LIMIT, feeds={"x": x})["y"], x @ w)
sizes = uploads_in(calls())
assert sum(sizes) == w.nbytes + x.nbytes and max(sizes) <= 2 << 20, sizes
said = tool("dtf-run", compiled(layers([w])), LIMIT, f"--feed=x={feed}", status=1).stderr
assert_mentions(said, "memory")
said = tool("dtf-run", bundle, "--gpu-memory-limit=8M", f"--feed=x={feed}", status=1).stderr
assert_mentions(said, "out of GPU memory", "f32[2048, 2048]")

# Likewise on a task other than the caller's.
with Cluster(worker=2) as cluster:
    cluster.start("worker", 0)
    with driver() as calls:
        cluster.start("worker", 1, LIMIT, "--weights-cache=")
    flags = [f"--cluster={cluster.file}", "--gpu-arch=sm_80"]
    bundle = compiled(layers([w], ["/task:1/gpu:0"]), *flags)
    np.testing.assert_array_equal(run(bundle, cluster.connect(), feeds={"x": x})["y"], x @ w)
    assert sum(uploads_in(calls())) == w.nbytes + x.nbytes
