# --batch-size deals out every row once in each epoch, and a terminal shows the progress.
# RUN: %python %s

import os
import pty
import re
import resource
import subprocess

import numpy as np
from harness import PATIENCE, Cluster, assert_mentions, run, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """
func.func @main(%x: tensor<?xi64>, %y: tensor<?x?xf32>, %k: tensor<f32>) -> tensor<f32> {
  dtf.print "rows"(%x : tensor<?xi64>)
  %total = dtf.reduce sum %y axes [0, 1] : (tensor<?x?xf32>) -> tensor<f32>
  %scaled = dtf.mul %total, %k : tensor<f32>
  return %scaled : tensor<f32>
}
""",
)


def saved(name, array):
    np.save(path := scratch(".npy"), array)
    return f"--feed={name}={path}"


def rows_of(*flags):
    said = tool("dtf-run", PROGRAM, *flags).stderr
    return [int(n) for line in re.findall(r"rows \[(.*)\]", said) for n in line.split(",")]


feeds = [saved("x", np.arange(30)), saved("y", np.arange(30.0)[:, None]), "--feed=k=2"]
rows = rows_of(*feeds, "--batch-size=4", "--steps=15")
assert sorted(rows[:30]) == sorted(rows[30:]) == list(range(30)) != rows[:30] != rows[30:]
assert rows_of(*feeds, "--batch-size=6", "--steps=10") == rows
assert rows_of(*feeds, "--batch-size=6", "--steps=10", "--shuffle-seed=1") != rows
assert rows_of(*feeds, "--batch-size=7", "--steps=5", "--shuffle=false") == [*range(30), *range(5)]
assert run(PROGRAM, *feeds, "--batch-size=4", "--steps=2")["scaled"] == 2 * sum(rows[4:8])

cluster = Cluster(worker=2)
for index in (0, 1):
    task = [f"--cluster={cluster.file}", "--job_name=worker", f"--task_index={index}"]
    own = rows_of(*feeds, *task, "--batch-size=3", "--steps=10")
    assert own == np.reshape(rows, (10, 2, 3))[:, index].ravel().tolist()

for flags, words in [
    ([saved("x", np.arange(9)), *feeds[1:]], ["'y'", "30 rows", "'x' has 9"]),
    ([saved("x", np.arange(0)), *feeds[1:]], ["'x'", "no rows"]),
    ([saved("x", np.zeros((30, 1), int)), *feeds[1:]], ["'x'", "i64[?]", "[4, 1]"]),
    (["--feed=x=[1]", "--feed=y=[[1]]", feeds[2]], ["needs rows"]),
    ([*feeds, "--show=loss"], ["cannot show 'loss'"]),
]:
    assert_mentions(tool("dtf-run", PROGRAM, *flags, "--batch-size=4", status=1).stderr, *words)

# A file of 4 GiB, nearly all of it holes, is not loaded.
count = 1 << 18
large = np.lib.format.open_memmap(path := scratch(".npy"), "w+", np.float32, (count, 4096))
np.save(numbers := scratch(".npy"), np.arange(count))
flags = [f"--feed=x={numbers}", f"--feed=y={path}", "--feed=k=1", "--batch-size=2", "--steps=1"]
large[rows_of(*flags), 7] = [3, 4]
large.flush()
assert run(PROGRAM, *flags)["scaled"] == 7
assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 1 << 20

COUNTER = scratch(
    ".mlir",
    "func.func @main() -> tensor<f32> {\n %loss = dtf.constant dense<0.5> : tensor<f32>\n return %loss : tensor<f32>\n}",
)
screen, terminal = pty.openpty()
with subprocess.Popen(["dtf-run", COUNTER, "--steps=100000000000"], stderr=terminal) as process:
    os.close(terminal)
    shown = ""
    while " left" not in shown:
        shown += os.read(screen, 4096).decode()
    process.terminate()
    assert process.wait(PATIENCE) == 143
assert re.search(
    r"\r.*step \d+/100000000000  loss = 0.5  \d+ steps/s  \d+:\d\d:\d\d left", shown
), shown
assert tool("dtf-run", COUNTER, "--steps=100000").stderr == ""
