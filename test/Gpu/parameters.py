# A GPU gets its parameters in the first step, and later steps upload only the feed.
# RUN: %python %s

import os
from pathlib import Path

import numpy as np
from harness import scratch, tool
from weighty import compiled, layers, whole_numbers

rng = np.random.default_rng(0)
w, x = whole_numbers(rng, 128, 128), whole_numbers(rng, 2, 128)
# One task has the same weights packed for its CPU, and as they are for its GPU.
bundle = compiled(layers([w, w], ["/gpu:0", "/cpu:0"]), "--gpu-arch=sm_80")
np.save(feed := scratch(".npy"), x)
log, output = scratch(".log"), scratch(".npz")
flags = [f"--feed=x={feed}", "--steps=6", f"--output={output}"]
tool("dtf-run", bundle, *flags, env={**os.environ, "CUDA_STANDIN_LOG": log})
np.testing.assert_array_equal(np.load(output)["y"], x @ w @ w)
calls = Path(log).read_text().splitlines()
assert sum(call.startswith("upload") and str(w.nbytes) in call for call in calls) == 1, calls
