# Rounds of differential.py that were recorded, so that they need no TensorFlow.
# RUN: %python %s %S/Inputs

import gzip
import sys
from pathlib import Path

import numpy as np
from recordings import difference, differences

# A large element gives a small one no room, and slack gives it only to its own element.
wanted = np.float32([1e6, 1e-3, np.inf, np.nan])
assert not difference("y", wanted * np.float32(1 + 1e-6), wanted, None)
for wrong in ([1e6, 1.1e-3, np.inf, np.nan], [1e6, 1e-3, 1e30, np.nan], [1e6, 1e-3, np.inf, 0]):
    assert difference("y", np.float32(wrong), wanted, np.array([1.0, 0, 0, 0]))

graphs = sorted(Path(sys.argv[1]).glob("ops-*.pb.gz"))
assert graphs
for graph in graphs:
    arrays = dict(np.load(str(graph).replace(".pb.gz", ".npz")))
    problems = differences(gzip.decompress(graph.read_bytes()), arrays)
    assert not problems, "\n".join([graph.name, *problems])
