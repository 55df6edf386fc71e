# A step that a script repeats on its own task does without gRPC, and behaves as it did with it.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../helpers:%S/../../python %tensorflow %s

import collections
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import dtf
import numpy as np
import tensorflow.compat.v1 as tf
from sessions import raises, run_each
from tensorflow.python.client import timeline

errors = tf.errors
TARGET = dtf.Server.create_local_server().target
Pair = collections.namedtuple("Pair", "left right")


def without_grpc(session):
    return mock.patch.object(session, "_call_tf_sessionrun", side_effect=AssertionError)


def structures():
    x, words = tf.placeholder(tf.int32, [None, 2], name="x"), tf.placeholder(tf.string)
    total = tf.Variable(0)
    fetches = {
        "nested": [(-x, tf.no_op()), Pair(tf.identity(words), total), []],
        "named": tf.reduce_sum(x, name="sum").name,
        7: tf.cast(x, tf.bfloat16)[0, 0],
    }
    with tf.Session(TARGET) as own, tf.Session() as theirs:
        for session in (own, theirs, own, own):
            session.run(total.initializer)
            session.run(fetches, {"x:0": [[1, 2]], words: [""]})
        feeds = {"x:0": np.arange(6).reshape(2, 3).T, words: ["é", b"\0"]}
        with without_grpc(own):
            found = own.run(fetches, feeds)
        assert repr(found) == repr(theirs.run(fetches, feeds))
        found["nested"][0][0][0] += 1

        for wrong, error in [([1, 2], ValueError), ([[1]], ValueError), (x, TypeError)]:
            with raises(error, "feed"):
                own.run(fetches, {"x:0": wrong, words: [""]})
        sparse = tf.SparseTensor([[0]], x[0, :1], [3])
        for _ in range(3):
            assert own.run(sparse, {x: [[5, 6]]}).values == [5]
            assert own.run(x, {x: [[5, 6]]}).tolist() == [[5, 6]]


def endings():
    server = dtf.Server.create_local_server()
    queue = tf.FIFOQueue(9, tf.int32, [], shared_name="queue")
    take, fill = queue.dequeue(), queue.enqueue_many([[1, 2, 3]])

    sessions = []

    def warm_session():
        session = tf.Session(server.target)
        sessions.append(session)
        session.run(fill)
        assert [session.run(take) for _ in range(3)] == [1, 2, 3]
        return session

    # A signal's exception comes once the step is over.
    session, other = warm_session(), warm_session()

    def interrupt(*_):
        threading.Timer(0.1, other.run, [fill]).start()
        raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, interrupt)
    with without_grpc(session):
        with raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            session.run(take)
        assert [session.run(take), session.run(take)] == [2, 3]

    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(session.run, take)
        threading.Timer(0.2, session.close).start()
        assert isinstance(waiting.exception(), (errors.CancelledError, RuntimeError))

    session = warm_session()
    tf.Session.reset(server.target)
    with raises(errors.AbortedError):
        session.run(take)

    session = warm_session()
    threading.Timer(0.2, server._process.kill).start()
    with raises(errors.UnavailableError):
        session.run(take)
    # TensorFlow 1 would wait for the task to come back, to close the session there.
    for each in sessions:
        each._closed = True


def traces():
    x = tf.placeholder(tf.float32, [None, 8], name="x")
    hidden = tf.nn.relu(tf.matmul(x, tf.ones([8, 8]), name="product") + 1, name="hidden")
    total = tf.reduce_sum(tf.exp(hidden, name="inside"), name="total")
    chosen = tf.cond(total > 0, lambda: tf.sin(total, "taken"), lambda: tf.cos(total, "not_taken"))
    feeds, metadata = {x: np.ones([2, 8])}, tf.RunMetadata()
    with tf.Session(TARGET) as session:
        session.run(chosen, feeds, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
        (device,) = metadata.step_stats.dev_stats
        assert device.device == "/job:localhost/replica:0/task:0/device:CPU:0"
        assert sum(node.all_end_rel_nanos for node in device.node_stats) > 0
        events = json.loads(timeline.Timeline(metadata.step_stats).generate_chrome_trace_format())
        ops = {e["args"]["name"]: e["name"] for e in events["traceEvents"] if e["ph"] == "X"}
        wanted = {"product": "MatMul", "hidden": "Relu", "inside": "Exp", "total": "Sum"}
        assert wanted.items() <= ops.items() and "not_taken" not in str(ops), ops
        for _ in range(2):
            session.run(chosen, feeds)
        session.run(chosen, feeds, tf.RunOptions(), metadata)
        assert not metadata.HasField("step_stats")


def stand_ins():
    """A step that fetches more runs in the place of a new one, unless a script could tell."""
    count = tf.Variable(0)
    x = tf.placeholder(tf.float32, [None])
    total, bump = tf.reduce_sum(x), count.assign_add(1)
    with tf.Session(TARGET) as session:
        session.run(count.initializer)
        for extra in (bump, tf.gather(x, 1), x[1], tf.summary.scalar("mean", tf.reduce_mean(x))):
            less = tf.identity(total)
            session.run([extra, less], {x: [1, 2]})
            assert [session.run(less, {x: [5]}) for _ in range(3)] == [5] * 3
        assert session.run(count) == 1


run_each(structures, endings, traces, stand_ins)
