# Under srun and mpirun, each process finds its cluster and its role. This gives the processes
# Slurm's variables by hand; test/Long/schedulers.sh uses the real thing.
# RUN: %python %s

import os
import subprocess

from harness import assert_mentions, free_address, tool
from training import DATA, MODEL, SETTER, finish, folder, weights_in


def slurm(nodes, tasks, total, node, slot):
    names = ["STEP_NODELIST", "STEP_TASKS_PER_NODE", "STEP_NUM_TASKS", "NODEID", "LOCALID"]
    values = map(str, [nodes, tasks, total, node, slot])
    return {
        **os.environ,
        **{f"SLURM_{name}": value for name, value in zip(names, values, strict=True)},
    }


port = free_address().split(":")[1]
command = [
    "dtf-run",
    MODEL,
    DATA,
    SETTER,
    "--batch-size=4",
    "--sync-replicas",
    "--stop-at-step=9",
    f"--logdir={(logdir := folder())}",
    f"--base-port={port}",
]
pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
tasks = [
    subprocess.Popen(command, env=slurm("somewhere", 3, 3, 0, slot), **pipes) for slot in range(3)
]
assert_mentions(
    [finish(task) for task in tasks][0], f"/job:ps/replica:0/task:0 on localhost:{port}"
)
assert weights_in(logdir)["count"] == 9 and (logdir / "worker_1").exists()

# With two ps tasks, this is the second process on the fourth host. No such host exists.
serve = ["dtf-run", "--serve", "--ps-tasks=2", "--base-port=7000"]
env = slurm("r[1-2]n[09-10].invalid,last.invalid", "2(x4),1", 9, 3, 1)
assert_mentions(tool(*serve, env=env, status=1).stderr, "task worker:5", "r2n10.invalid:7001")
for env, words in [
    (slurm("n[3-1]", 2, 2, 0, 0), "not a list of hosts"),
    (slurm("a,b", 2, 4, 0, 0), "lists 2 of the job's 4 processes"),
    (slurm("a", 2, 2, 0, 0), "2 cannot be ps tasks"),
]:
    assert_mentions(tool(*serve, env=env, status=1).stderr, words)
