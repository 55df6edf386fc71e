# Split constants give the same results, and each task reads only its own part of the file.
# RUN: %python %s %S/../Long/Inputs/large_graph.py

import json
import re
import sys
from pathlib import Path

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool

(folder := Path(scratch("") + ".folder")).mkdir()
tool(sys.executable, sys.argv[1], folder, "--width=1026", "--layers=2", "--batch=3")
GRAPH, FLAGS = folder / "graph.pb", [f"--feed=x={folder / 'x.npy'}", "--fetch=y"]
LAYER_MIB = 1026 * 1026 * 4 / 2**20


def check(program, *flags):
    y = run(program, *FLAGS, "--steps=2", *flags)["y"]
    np.testing.assert_allclose(y, np.load(folder / "y.npy"), atol=1e-4)


with Cluster(worker=3) as cluster:
    cluster.start_all()
    splits = ["--split-columns=layer_0/weights", "--split-rows=layer_1/weights"]
    check(GRAPH, cluster.connect(), *splits)
    tool("dtf-translate", "--import-tensorflow", GRAPH, *FLAGS, "-o", folder / "graph.mlir")
    check(folder / "graph.mlir", cluster.connect(), *splits)
    bundle = scratch(".dtfb")
    tool("dtf-compile", GRAPH, *FLAGS, f"--cluster={cluster.file}", *splits, "-o", bundle)
    assert Path(bundle).stat().st_size < 2.1 * LAYER_MIB * 2**20
    check(bundle, cluster.connect())
    status = tool("dtf-run", "--status", cluster.connect()).stdout
    peaks = [float(peak) for peak in re.findall(r"peaked at ([\d.]+) MiB", status)]
    assert len(peaks) == 3 and max(peaks) < LAYER_MIB, status

# No task has room for a whole layer.
hosts = [{"host": host, "memory": "3500K"} for host in Cluster(worker=3).addresses["worker"]]
tight = [f"--cluster={scratch('.json', json.dumps({'worker': hosts}))}", "--auto-place=latency"]
check(GRAPH, *tight)
said = tool("dtf-run", GRAPH, *FLAGS, *tight).stderr
assert_mentions(said, "these weights are split over 3 tasks", "layer_1/weights")
