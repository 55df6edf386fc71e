# Tasks that cannot see the weights' file get their own share of it, and only once.
# REQUIRES: namespaces
# RUN: rm -rf %t && mkdir -p %t/files %t/caches && unshare --mount %python %s %t

import re
import sys
from pathlib import Path

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool
from weighty import compiled, layers, whole_numbers

FILES, CACHES = Path(sys.argv[1], "files"), Path(sys.argv[1], "caches")
tool("mount", "-t", "tmpfs", "-o", "size=128m", "none", CACHES)
ELSEWHERE = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs none {FILES} && exec "$@"', "sh"]

rng = np.random.default_rng(1)
# The first takes more than one piece.
weights = [whole_numbers(rng, *shape) for shape in [(1300, 1000), (1000, 64), (64, 512)]]
x = whole_numbers(rng, 3, 1300)
DEVICES = [f"/job:worker/task:{task}" for task in (1, 0, 2)]
SHARES = ["250.0 KiB", "5.0 MiB", "128.0 KiB"]


def start(cluster, index, *flags, sees_files=False):
    process = cluster.spawn(
        *([] if sees_files else ELSEWHERE),
        *("dtf-run", "--serve", f"--cluster={cluster.file}", "--job_name=worker"),
        *(f"--task_index={index}", f"--weights-cache={CACHES}/{index}", *flags),
    )
    assert_mentions(process.stderr.readline(), "serving")
    return process


def stop(*processes):
    for process in processes:
        process.kill()
        process.wait()


def check_run():
    y = run(bundle, cluster.connect(), "--steps=2", feeds={"x": x})["y"]
    np.testing.assert_array_equal(y, x @ weights[0] @ weights[1] @ weights[2])


def sent():
    reports = tool("dtf-run", "--status", cluster.connect()).stdout.split("worker:")[1:]
    return [(re.findall("been sent (.*) of weights", report) or [None])[0] for report in reports]


with Cluster(worker=3) as cluster:
    bundle = compiled(layers(weights, DEVICES), f"--cluster={cluster.file}", to=FILES / "a.dtfb")

    tasks = [start(cluster, index, sees_files=True) for index in range(3)]
    check_run()
    assert sent() == [None] * 3 and not list(CACHES.iterdir())
    stop(*tasks)

    tasks = [start(cluster, index) for index in range(3)]
    for _ in range(2):
        check_run()
        assert sent() == SHARES, sent()
    [kept] = (CACHES / "1").iterdir()
    assert kept.stat().st_mode & 0o77 == 0 and kept.parent.stat().st_mode & 0o77 == 0

    # After a restart, only the task whose cache is damaged is sent its weights again.
    stop(*tasks)
    kept.write_bytes(bytes(kept.stat().st_size))
    tasks = [start(cluster, index) for index in range(3)]
    check_run()
    assert sent() == [None, SHARES[1], None], sent()

    # The cache keeps within its bound, and leaves other files alone.
    stop(tasks[2])
    (CACHES / "2" / "notes").write_bytes(bytes(1 << 20))
    tasks[2] = start(cluster, 2, "--weights-cache-limit=200K")
    weights[2] = -weights[2]
    bundle = compiled(layers(weights, DEVICES), f"--cluster={cluster.file}", to=FILES / "b.dtfb")
    check_run()
    assert sorted(path.stat().st_size for path in (CACHES / "2").iterdir()) == [128 << 10, 1 << 20]

    # Damaged weights are refused on the way, and no task keeps them.
    stop(tasks[2])
    tasks[2] = start(cluster, 2, "--weights-cache=")
    sound = Path(bundle).read_bytes()
    Path(bundle).write_bytes(sound[:-9] + bytes([sound[-9] ^ 1]) + sound[-8:])
    np.save(feed := scratch(".npy"), x)
    said = tool("dtf-run", bundle, cluster.connect(), f"--feed=x={feed}", status=1).stderr
    assert_mentions(said, "worker:2", f"'{bundle}' has changed or is damaged")
    Path(bundle).write_bytes(sound)
    check_run()

    stop(tasks[1])
    tasks[1] = start(cluster, 1, "--memory-limit=2M")
    said = tool("dtf-run", bundle, cluster.connect(), f"--feed=x={feed}", status=1).stderr
    assert_mentions(said, "worker:1", "out of memory", "f32[1300, 1000]")
