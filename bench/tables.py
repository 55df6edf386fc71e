"""Compares the resident memory that an entry of a table takes with TensorFlow's.

The values are i64, and the keys i64 or strings of 12 bytes. It needs TensorFlow 2.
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
SIZES = (2_000_000, 4_000_000, 6_000_000, 8_000_000, 10_000_000)
KEYS = {
    "i64": "dtf.identity %numbers : !ns",
    "!dtf.string": 'dtf.to_string %numbers, "%012d" : (!ns) -> !keys',
}
PROGRAM = f"""
!n = tensor<i64>
!ns = tensor<{BATCH}xi64>
!keys = tensor<{BATCH}xKEY>
!table = !dtf.table<KEY, !n>
func.func @main() {{
  %t = dtf.table "t" : !table
  %first, %counted = dtf.count %t : !table
  %offsets = dtf.iota : !ns
  %numbers = dtf.add %offsets, %first : (!ns, !n) -> !ns
  %keys = CONVERT
  dtf.insert %t[%keys], %offsets : !table, !keys, !ns
  return
}}
"""


def bytes_in_dtf(key: str) -> tuple[list[float], float]:
    """For each size, and at the peak on the way to the last."""
    with contextlib.ExitStack() as cleanup:
        program = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "fill.mlir")
        program.write_text(PROGRAM.replace("KEY", key).replace("CONVERT", KEYS[key]))
        address, (task,) = start_tasks([str(TOOLS / "dtf-run"), "--serve"], {"worker": 1}, cleanup)
        fill = [str(TOOLS / "dtf-run"), str(program), f"--connect={address}"]
        subprocess.run(fill, check=True)
        before, filled, figures = megabytes_of(task, "VmRSS"), BATCH, []
        for size in SIZES:
            subprocess.run([*fill, f"--steps={(size - filled) // BATCH}"], check=True)
            filled = size
            figures.append((megabytes_of(task, "VmRSS") - before) * 1e6 / size)
        return figures, (megabytes_of(task, "VmHWM") - before) * 1e6 / filled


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
    (ours, peak), (words, peak_of_words) = map(bytes_in_dtf, KEYS)
    theirs = bytes_in_tensorflow()
    for size, one, other, word in zip(SIZES, ours, theirs, words, strict=True):
        print(f"{size:,} entries: {one:.0f} bytes each, TensorFlow {other:.0f}; strings {word:.0f}")
    met = [
        verdict("the mean over TensorFlow's", sum(ours) / sum(theirs), 1.25, "times"),
        verdict("the peak with integers", peak, 60, "bytes"),
        verdict("the peak with strings", peak_of_words, 60, "bytes"),
    ]
    sys.exit(0 if all(met) else 1)
