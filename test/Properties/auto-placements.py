# The random programs of placements.py give their results wherever the planner puts them, on
# hardware that is described at random. A count as the argument makes a longer run.
# RUN: %python %s

import json
import random
import sys

import numpy as np
from harness import Cluster, scratch, tool
from placements import generate


def hardware(chance):
    """Devices so slow that even these programs are worth spreading."""

    def task():
        return {
            "speeds": {"cpu": {"overhead": chance.uniform(1e-3, 3e-3)}},
            "links": {"*": {"latency": 10 ** chance.uniform(-6, -3)}},
        }

    return scratch(".json", json.dumps({"ps": [task()], "worker": [task(), task()]}))


def check(seed, cluster):
    """Returns the number of tasks that a program without any pins was spread over."""
    pinned = 0.2 if seed % 3 == 0 else 0
    text, x, expected = generate(seed, pinned)
    np.save(feed := scratch(".npy"), x)
    placed = tool(
        "dtf-run",
        scratch(".mlir", text),
        cluster.connect(index=seed // 2 % 2),
        f"--auto-place={['latency', 'throughput'][seed % 2]}",
        f"--hardware={hardware(random.Random(seed))}",
        f"--namespace={seed}",
        f"--feed=x={feed}",
        f"--output={(output := scratch('.npz'))}",
        "--steps=5",
        "--timeout=60",
        "--log-device-placement",
    ).stderr
    for (name, actual), wanted in zip(np.load(output).items(), expected, strict=True):
        assert np.array_equal(actual, wanted), f"seed {seed}: {name} differs in\n{text}\n{placed}"
    return 0 if pinned else len({line.split(": ")[-1] for line in placed.splitlines()})


with Cluster(cpus=2, ps=1, worker=2) as cluster:
    cluster.start_all()
    spreads = [check(seed, cluster) for seed in range(int(sys.argv[1]) if sys.argv[1:] else 15)]
    assert sum(tasks > 1 for tasks in spreads) >= len(spreads) / 3, spreads
