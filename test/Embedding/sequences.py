# Sequences of a decoder give what ONNX Runtime does, whole or split, and free their state.
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %onnx %s

import json
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dtf
import numpy as np
from harness import PATIENCE, Cluster, assert_mentions, scratch, tool
from onnx_models import CARRY, Decoder, assert_close


def follow(entry, steps):
    with entry.sequence() as sequence:
        for feeds, wanted in steps:
            assert_close(sequence.run(feeds), wanted)


def failure_of(work):
    try:
        work()
    except dtf.Error as error:
        return str(error)
    raise AssertionError("it did not fail")


def await_sequences(cluster, count):
    """Counts each sequence once for every task that has state of it."""
    deadline = time.monotonic() + PATIENCE
    while True:
        status = tool("dtf-run", cluster.connect(), "--status").stdout
        if len(re.findall(r"\bsequence [0-9a-f]+", status)) == count:
            return
        assert time.monotonic() < deadline, status


plain, fused = Decoder(), Decoder(is_fused=True)
for decoder in (plain, fused):
    streams = [
        decoder.steps(1, [5, *[1] * 40]),
        decoder.steps(2, [3, 1, 1]),
        decoder.steps(1, [1, 9, 1]),
    ]
    with Cluster(worker=3) as cluster:
        cluster.start_all()
        remote = dtf.Session(cluster.addresses["worker"][0])
        for session, options in [
            (dtf.Session(), {}),
            (remote, {"split_layers": 2}),
            (remote, {"split_layers": 3}),
        ]:
            entry = session.load(decoder.path, carry=CARRY, cpu="native", **options)
            assert (list(entry.feeds), list(entry.fetches)) == (["ids", "mask"], ["logits"])
            with ThreadPoolExecutor() as threads:
                list(threads.map(follow, [entry] * 6, streams * 2))

        # Without a sequence, each run is one of its own.
        for _ in range(2):
            assert_close(entry.run(streams[0][0][0]), streams[0][0][1])

        # A step that fails leaves the sequence as it was.
        sequence = entry.sequence()
        for feeds, wanted in streams[0][:3]:
            bad = feeds | {"ids": feeds["ids"] + decoder.WORDS}
            assert_mentions(failure_of(lambda: sequence.run(bad)), "/layers.0/x")  # noqa: B023
            assert_close(sequence.run(feeds), wanted)
        await_sequences(cluster, 3)
        del sequence
        await_sequences(cluster, 0)

CLIENT = f"""
import sys, dtf, numpy as np
entry = dtf.Session(sys.argv[1]).load({plain.path!r}, carry={CARRY!r}, split_layers=2)
sequence = entry.sequence()
sequence.run({{"ids": [[1]], "mask": [[1]]}})
print("begun", flush=True)
sys.stdin.read()
"""
with Cluster(worker=2) as cluster:
    tasks = cluster.start_all()
    address = cluster.addresses["worker"][0]
    client = cluster.spawn(sys.executable, "-c", CLIENT, address, stdin=-1)
    assert client.stdout.readline() == "begun\n", client.stderr.read()
    await_sequences(cluster, 2)
    client.kill()
    await_sequences(cluster, 0)

    # The planner splits the layers only where the file's links make that pay.
    def load(latency):
        task = {"speeds": {"cpu": {"flops": 1e8}}, "links": {"*": {"latency": latency}}}
        tasks = [task | {"host": host} for host in cluster.addresses["worker"]]
        said = []
        entry = dtf.Session(address).load(
            plain.path,
            carry=CARRY,
            auto_place="latency",
            hardware=scratch(".json", json.dumps({"worker": tasks})),
            on_diagnostic=said.append,
        )
        return entry, str(said)

    steps = plain.steps(1, [4, 1, 1])
    for latency, remark in [(1, "no layer is split"), (1e-6, "layers are split over 2 tasks")]:
        entry, said = load(latency)
        assert_mentions(said, remark)
        follow(entry, steps)

    # A task that restarts has lost its share of the state, and must not pretend otherwise.
    sequence = entry.sequence()
    sequence.run(steps[0][0])
    tasks["worker", 1].kill()
    tasks["worker", 1].wait()
    cluster.start("worker", 1)
    failure_of(lambda: sequence.run(steps[1][0]))
    assert_mentions(failure_of(lambda: sequence.run(steps[1][0])), "sequence")
    follow(entry, steps)

    feeds = {"ids": np.ones((1, 1), np.int64), "mask": np.ones((2, 1), np.int64)}
    assert_mentions(failure_of(lambda: entry.run(feeds)), "the size 'batch' is", "'ids'", "'mask'")
