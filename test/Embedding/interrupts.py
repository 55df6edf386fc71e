# Ctrl-C ends every call of the Python package that waits, and leaves the package usable.
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %python %s

import contextlib
import os
import random
import signal
import sys
import threading
import time

import dtf
from harness import PATIENCE, Cluster, free_address, scratch, tool
from training import folder, wait_until

# No wait in this test ends by itself, so one that misses Ctrl-C hangs until the alarm.
signal.alarm(PATIENCE)
FOR_EVER = 10 * PATIENCE
PROGRAM = b"""
!n = tensor<i64>
func.func @init() {
  %v = dtf.variable "v" on "/job:ps" : !n
  %one = dtf.constant dense<1> : !n
  dtf.assign %v, %one : !n
  return
}
func.func @main() -> !n {
  %v = dtf.variable "v" on "/job:ps" : !n
  %value, %read = dtf.read %v : !n
  return %value : !n
}
"""
(graph := dtf.Graph()).fetch(graph.constant(7, "seven"))


@contextlib.contextmanager
def interrupted():
    # The kernel may choose any thread for the signal. This is the timer's own.
    timer = threading.Timer(0.3, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGINT))
    timer.start()
    try:
        yield
    except KeyboardInterrupt:
        timer.join()
    else:
        raise AssertionError("the call did not wait")


def blocking_program():
    """The compiler waits for this one's weights until somebody writes to the pipe."""
    os.mkfifo(pipe := folder())
    text = f"""func.func @main() -> tensor<i32> {{
      %w = dtf.weights "w" in "{pipe}" : tensor<i32>
      return %w : tensor<i32>
    }}"""
    return scratch(".mlir", text)


def waits_for_tasks():
    def threads():
        return len(os.listdir("/proc/self/task"))

    for turn in range(3):
        with interrupted():
            dtf.Session(free_address(), peer_timeout=FOR_EVER)
        if turn == 0:
            before = threads()
    # The calls have ended, rather than been left to wait.
    wait_until(lambda: threads() <= before)

    with Cluster(ps=1, worker=1) as cluster:
        tool(
            *("dtf-run", scratch(".mlir", PROGRAM), "--clear-devices"),
            f"--logdir={(logdir := folder())}",
        )
        task = dtf.Task(cluster.addresses, "worker:0")
        with interrupted():
            task.wait()
        session = dtf.Session(task, peer_timeout=FOR_EVER)
        bundle = session.compile(PROGRAM, cpu="native")
        with interrupted():
            session.load(bundle, "main", restore=logdir)
        with interrupted():
            session.load(bundle, "init").run()
        cluster.start("ps")
        # Neither goes on in the background, or this would have something to overwrite.
        time.sleep(0.5)
        assert session.load(bundle, "main", restore=logdir).run() == {"value": 1}


def waits_for_the_compiler():
    with interrupted():
        dtf.compile(blocking_program())
    with interrupted():
        dtf.run(blocking_program())

    callers = set()

    def place(_):
        callers.add(threading.current_thread())
        while True:
            time.sleep(0.01)

    with interrupted():
        dtf.compile(graph, place=place)
    assert callers == {threading.main_thread()}
    assert dtf.run(graph) == {"seven": 7}


def short_steps_leave_their_sequence_usable():
    counter = b"""func.func @main(%before: tensor<i64>) -> (tensor<i64>, tensor<i64>) {
      %one = dtf.constant dense<1> : tensor<i64>
      %after = dtf.add %before, %one : tensor<i64>
      %count = dtf.identity %after : tensor<i64>
      return %after, %count : tensor<i64>, tensor<i64>
    }"""
    sequence = dtf.Session().load(counter, carry="after=before").sequence()
    delays, heard, count = random.Random(0), 0, 0
    # Python drops an interrupt that lands in a `__del__`.
    sys.unraisablehook = lambda _: None
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    while heard < 100:
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, delays.uniform(1e-5, 1e-3))
            while signal.getitimer(signal.ITIMER_VIRTUAL)[0]:
                count = sequence.run()["count"]
            signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        except KeyboardInterrupt:
            heard += 1
        # The interrupted step has counted, or it has not.
        before, count = count, sequence.run()["count"]
        assert count - before in (1, 2), (before, count)
    sys.unraisablehook = sys.__unraisablehook__


def a_script_exits_while_work_goes_on():
    script = """
import atexit, signal, sys, dtf, numpy as np
signal.signal(signal.SIGALRM, signal.default_int_handler)
atexit.register(print, "the end")
graph = dtf.Graph()
x = graph.feed("x", "tensor<?x?xf64>")
graph.fetch(graph.op("matmul", x, x))
with dtf.Session() as session, session.load(graph) as entry:
    for work in (lambda: dtf.compile(sys.argv[1]), lambda: entry.run({x: np.ones((2000, 2000))}, steps=10**9)):
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            work()
        except KeyboardInterrupt:
            print("heard")
sys.exit(5)
"""
    result = tool(sys.executable, "-c", script, blocking_program(), status=5)
    assert (result.stdout, result.stderr) == ("heard\nheard\nthe end\n", ""), result


# A shell has Ctrl-C ignored in what it starts in the background.
signal.signal(signal.SIGINT, signal.default_int_handler)
waits_for_tasks()
waits_for_the_compiler()
short_steps_leave_their_sequence_usable()
a_script_exits_while_work_goes_on()
