# dtf.Server under `python -m dtf`, with Ctrl-C from a terminal, and with no standard streams.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../helpers:%S/../../python %tensorflow %s

import os
import subprocess
import sys
from pathlib import Path

from harness import PATIENCE, scratch

SCRIPT = """
import os, signal, sys, threading, traceback
from unittest import TestCase, mock
import tensorflow.compat.v1 as tf

def interrupt(call):
    # A terminal signals the whole process group.
    threading.Timer(0.3, os.killpg, [0, signal.SIGINT]).start()
    with TestCase().assertRaises(KeyboardInterrupt):
        call()

def main():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tf.disable_eager_execution()
    server = tf.train.Server.create_local_server(start=False)
    with mock.patch.dict(os.environ, DTF_RUN=sys.argv[2]):
        interrupt(server.start)
    TestCase().assertRaises(ChildProcessError, os.waitpid, -1, os.WNOHANG)
    server.start()
    assert {os.readlink(f"/proc/self/fd/{n}") for n in range(3)} == {os.devnull}

    total = tf.Variable(41)
    # The task says more than a pipe holds.
    add = total.assign_add(1, name="n" * 100_000)
    with tf.Session(server.target, config=tf.ConfigProto(log_device_placement=True)) as session:
        session.run(total.initializer)
        interrupt(server.join)
        return session.run(add)

with open(sys.argv[1], "w") as report:
    try:
        print(main(), file=report)
    except BaseException:
        traceback.print_exc(file=report)
"""

silent = scratch("", "#!/bin/sh\nexec sleep 1000\n")
os.chmod(silent, 0o755)
command = [sys.executable, "-m", "dtf", scratch(".py", SCRIPT), (report := scratch("")), silent]
subprocess.run(
    ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *command],
    start_new_session=True,
    timeout=PATIENCE,
    check=True,
)
assert (said := Path(report).read_text()) == "42\n", said
