# Rounds of differential.py that were recorded, so that they need no TensorFlow.
# RUN: %python %s %S/Inputs

import gzip
import sys
from pathlib import Path

import numpy as np
from recordings import differences

graphs = sorted(Path(sys.argv[1]).glob("ops-*.pb.gz"))
assert graphs
for graph in graphs:
    arrays = dict(np.load(str(graph).replace(".pb.gz", ".npz")))
    problems = differences(gzip.decompress(graph.read_bytes()), arrays)
    assert not problems, "\n".join([graph.name, *problems])
