"""Compares the resident memory that an entry of a table takes with TensorFlow's.

It needs TensorFlow 2.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import tensorflow as tf
from measuring import TOOLS, megabytes_of, start_tasks, verdict

BATCH = 10_000
#: Both tables grow in leaps, so one size alone could flatter either.
SIZES = (1_000_000, 2_000_000, 3_000_000, 4_000_000, 5_000_000)
PROGRAM = f"""
!n = tensor<i64>
!ns = tensor<{BATCH}xi64>
!table = !dtf.table<i64, !n>
func.func @main() {{
  %t = dtf.table "t" : !table
  %first, %counted = dtf.count %t : !table
  %offsets = dtf.iota : !ns
  %keys = dtf.add %offsets, %first : (!ns, !n) -> !ns
  dtf.insert %t[%keys], %offsets : !table, !ns, !ns
  return
}}
"""


def bytes_in_dtf() -> list[float]:
    with contextlib.ExitStack() as cleanup:
        program = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "fill.mlir")
        program.write_text(PROGRAM)
        address, (task,) = start_tasks([str(TOOLS / "dtf-run"), "--serve"], {"worker": 1}, cleanup)
        fill = [str(TOOLS / "dtf-run"), str(program), f"--connect={address}"]
        subprocess.run(fill, check=True)
        before, filled, figures = megabytes_of(task, "VmRSS"), BATCH, []
        for size in SIZES:
            subprocess.run([*fill, f"--steps={(size - filled) // BATCH}"], check=True)
            filled = size
            figures.append((megabytes_of(task, "VmRSS") - before) * 1e6 / size)
        return figures


def bytes_in_tensorflow() -> list[float]:
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)
    offsets = tf.range(BATCH, dtype=tf.int64)
    table.insert(offsets + table.size(), offsets)
    before, figures = megabytes_of(os.getpid(), "VmRSS"), []
    for size in SIZES:
        while table.size() < size:
            table.insert(offsets + table.size(), offsets)
        figures.append((megabytes_of(os.getpid(), "VmRSS") - before) * 1e6 / size)
    return figures


if __name__ == "__main__":
    ours, theirs = bytes_in_dtf(), bytes_in_tensorflow()
    for size, one, other in zip(SIZES, ours, theirs, strict=True):
        print(f"{size:,} entries of i64 to i64: {one:.0f} bytes each, TensorFlow {other:.0f}")
    met = verdict("the mean over TensorFlow's", sum(ours) / sum(theirs), 1.25, "times")
    sys.exit(0 if met else 1)
