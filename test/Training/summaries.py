# Each worker writes a run of its own, with the graph and the summaries of the recorded steps.
# RUN: %python %s

import struct

import numpy as np
from harness import Cluster, run, tool
from training import DATA, MODEL, SETTER, events_in, fields, folder, weights_in

logdir = folder()
cluster = f"--cluster={Cluster(ps=1, worker=2).file}"
flags = [MODEL, DATA, "--batch-size=4", f"--logdir={logdir}", "--summary-steps=10"]
tool(
    "dtf-run",
    *flags,
    cluster,
    SETTER,
    "--sync-replicas",
    "--stop-at-step=25",
    "--checkpoint-steps=20",
)

losses = []
for worker in ("worker_0", "worker_1"):
    events = list(events_in(logdir / worker))
    assert events[0][3] == [b"brain.Event:2"]

    (graph,) = [event[4][0] for event in events if 4 in event]
    nodes = {node[1][0]: node for node in map(fields, fields(graph)[1])}
    assert b"job:ps" in nodes[b"w"][4][0] and nodes[b"product"][2] == [b"matmul"]
    inputs = {name.split(b":")[0] for node in nodes.values() for name in node.get(3, [])}
    assert inputs and inputs <= set(nodes)

    by_step = {
        event.get(2, [0])[0]: {value[1][0]: value for value in map(fields, fields(event[5][0])[1])}
        for event in events
        if 5 in event
    }
    assert list(by_step) == [0, 10, 20]
    losses.append(struct.unpack("<f", by_step[0][b"loss"][2][0])[0])

    histogram = {k: np.frombuffer(v[0]) for k, v in fields(by_step[20][b"w"][5][0]).items()}
    w = weights_in(logdir / "model.ckpt-20")["dense"].astype(float).ravel()
    np.testing.assert_allclose(
        [histogram[k][0] for k in range(1, 6)], [w.min(), w.max(), 8, w.sum(), w @ w]
    )
    assert np.array_equal(
        np.bincount(np.searchsorted(histogram[6], w, "right"), minlength=len(histogram[7])),
        histogram[7],
    )

np.testing.assert_allclose(np.mean(losses), run(MODEL, DATA, "--batch-size=8")["loss"], rtol=1e-5)
