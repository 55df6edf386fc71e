"""workers.py COUNT PROGRAM: runs a program on each of COUNT workers, beside a ps."""

import sys

from harness import PATIENCE, Cluster

with Cluster(ps=1, worker=int(sys.argv[1])) as cluster:
    cluster.start("ps")
    command = ["dtf-run", *sys.argv[2:], f"--cluster={cluster.file}", "--job_name=worker"]
    for worker in [cluster.spawn(*command, f"--task_index={i}") for i in range(int(sys.argv[1]))]:
        print(*worker.communicate(timeout=PATIENCE), sep="", end="")
        assert worker.returncode == 0
