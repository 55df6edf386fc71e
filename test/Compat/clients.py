# TensorFlow's own client runs on dtf's tasks, through the Python package.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../helpers:%S/../../python %tensorflow %s

import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import TestCase

import dtf
import numpy as np
import tensorflow.compat.v1 as tf
from harness import Cluster, assert_mentions, scratch, tool
from tensorflow.core.protobuf.config_pb2 import CallableOptions
from training import folder

tf.disable_eager_execution()
errors = tf.errors


def raises(error, *words):
    return TestCase().assertRaisesRegex(error, "(?s)" + "".join(f"(?=.*{word})" for word in words))


def one_task():
    target = dtf.Server.create_local_server().target
    x = tf.placeholder(tf.float32, name="x")
    words = tf.placeholder(tf.string, [None])
    total = tf.Variable(1.0)
    with tf.Session(target) as session:
        for value in (np.float32(2), np.ones((2, 0, 3)), np.arange(3_000_000.0)):
            np.testing.assert_array_equal(session.run(-x, {x: value}), -value)
        assert session.run(words[::-1], {words: [b"a\0", b"", b"\xff" * 200]}).tolist() == [
            b"\xff" * 200,
            b"",
            b"a\0",
        ]
        with raises(errors.FailedPreconditionError, "not initialized"):
            session.run(total)
        y = tf.placeholder(tf.float32, [2], name="y")
        with raises(errors.InvalidArgumentError, "must feed", "'y'"):
            session.run(y + 1)
        with raises(errors.UnimplementedError, "Qr", "MatrixSquareRoot"):
            session.run(tf.linalg.sqrtm(tf.linalg.qr(tf.eye(2))[0]))
        with raises(errors.UnimplementedError, "partial runs"):
            session.partial_run_setup([-x], [x])

        session.run(total.initializer)
        options = CallableOptions(feed=[y.name], fetch=[total.assign_add(y[1]).read_value().name])
        add = session._make_callable_from_options(options)
        assert [add(np.float32([0, n]))[0] for n in (2, 3)] == [3, 6]

    with tf.Session(target, config=tf.ConfigProto(isolate_session_state=True)) as apart:
        assert not apart.run(tf.is_variable_initialized(total))
    with tf.Session(target) as session:
        assert session.run(total) == 6
        tf.Session.reset(target)
        with raises(errors.AbortedError):
            session.run(total)


def queues():
    target = dtf.Server.create_local_server().target
    shuffled = tf.RandomShuffleQueue(100, 10, tf.int32, [], seed=1)
    padded = tf.PaddingFIFOQueue(5, tf.int32, [[None, 2]])
    take = shuffled.dequeue_many(20)
    with tf.Session(target, config=tf.ConfigProto(operation_timeout_in_ms=60000)) as session:
        session.run(shuffled.enqueue_many([np.arange(45)]))
        first = session.run(take).tolist()
        with raises(errors.DeadlineExceededError):
            session.run(take, options=tf.RunOptions(timeout_in_ms=200))
        session.run(shuffled.close())
        everything = first + session.run(shuffled.dequeue_up_to(50)).tolist()
        assert sorted(everything) == list(range(45)) != everything
        with raises(errors.OutOfRangeError):
            session.run(take)
        with raises(errors.CancelledError):
            session.run(shuffled.enqueue(1))

        session.run(padded.enqueue([[[1, 2]]]))
        session.run(padded.enqueue([[[3, 4], [5, 6]]]))
        both = padded.dequeue_many(2)
        assert session.run(both).tolist() == [[[1, 2], [0, 0]], [[3, 4], [5, 6]]]
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(session.run, both)
            time.sleep(0.2)
            session.close()
            assert isinstance(
                waiting.exception(), (errors.CancelledError, errors.AbortedError, RuntimeError)
            )


def compression():
    target = dtf.Server.create_local_server().target
    x, values = tf.placeholder(tf.int32), np.arange(200_000) % 7
    for algorithm in ("deflate", "gzip"):
        config = tf.ConfigProto(rpc_options={"compression_algorithm": algorithm})
        np.testing.assert_array_equal(
            tf.Session(target, config=config).run(-x, {x: values}), -values
        )


def resets():
    target = dtf.Server({"only": ["localhost:0"]}).target
    variables = [tf.Variable(1, name="plain")]
    for name in ("a", "ab", "only"):
        with tf.container(name):
            variables.append(tf.Variable(1, name=f"in_{name}"))
    # Synchronous replicas name their accumulators after tensors.
    queue = tf.FIFOQueue(9, tf.int32, [], shared_name="a:0/queue")
    fill = [tf.global_variables_initializer(), queue.enqueue(1)]
    kept = [*map(tf.is_variable_initialized, variables), queue.size() > 0]
    for containers, wanted in [
        (None, [0, 1, 1, 0, 0]),
        (["a"], [1, 0, 1, 1, 1]),
        (["only", "ab"], [0, 1, 0, 0, 0]),
        ([""], [1, 1, 1, 1, 1]),
    ]:
        tf.Session(target).run(fill)
        tf.Session.reset(target, containers)
        assert tf.Session(target).run(kept) == wanted, containers


def vocabularies():
    target, path = dtf.Server.create_local_server().target, folder()
    lines = tf.lookup.TextFileInitializer(str(path), tf.string, -2, tf.int64, -1)
    table = tf.lookup.StaticHashTable(lines, -1)
    found = table.lookup(tf.constant("cat"))
    with tf.Session(target) as session:
        with raises(errors.NotFoundError, path.name):
            session.run(table.initializer)
        path.write_text("cat\ndog\n")
        session.run(table.initializer)
        assert session.run(found) == 0
        path.unlink()
        assert session.run(found) == 0
        with raises(errors.NotFoundError, path.name):
            session.run(table.initializer)
    for words in (["dog", "cat"], ["dog", "hen", "cat"]):
        path.write_text("\n".join(words))
        tf.Session.reset(target)
        with tf.Session(target) as session:
            session.run(table.initializer)
            assert session.run(found) == words.index("cat")


def timeouts():
    """The compiler waits for a vocabulary from a pipe, for as long as the test likes."""
    os.mkfifo(pipe := folder())
    lines = tf.lookup.TextFileInitializer(str(pipe), tf.string, -2, tf.int64, -1)
    fill = tf.lookup.StaticHashTable(lines, -1).initializer
    options = tf.RunOptions(timeout_in_ms=1000)

    def write_in(seconds):
        threading.Timer(seconds, pipe.write_text, ["cat"]).start()

    def become_a_file():
        with pipe.open("w") as waiting:
            os.rename(scratch("", "cat"), pipe)
            waiting.write("cat")

    target = dtf.Server.create_local_server().target
    write_in(2)
    tf.Session(target, config=tf.ConfigProto(operation_timeout_in_ms=1000)).run(fill)
    write_in(2)
    tf.Session(target).run(fill, options=options)
    with raises(errors.DeadlineExceededError, "timeout of 0.05 s"):
        empty = tf.FIFOQueue(1, tf.int32, [])
        tf.Session(target).run(empty.dequeue(), options=tf.RunOptions(timeout_in_ms=50))

    # On a task that is not the script's own, the client keeps its deadline.
    with Cluster(worker=1) as cluster:
        cluster.start("worker")
        session = cluster.enter_context(tf.Session("grpc://" + cluster.addresses["worker"][0]))
        with raises(errors.DeadlineExceededError, "still being compiled"):
            session.run(fill, options=options)
        threading.Timer(3.1, become_a_file).start()
        session.run(fill, options=tf.RunOptions(timeout_in_ms=3000))


def recovery():
    with Cluster(ps=2, worker=2) as cluster:
        # The second worker never comes, and nothing needs it.
        tasks = [cluster.start("ps", 0), cluster.start("ps", 1), cluster.start("worker")]
        with tf.device(tf.train.replica_device_setter(cluster=cluster.addresses)):
            step = tf.train.get_or_create_global_step()
            weights = tf.get_variable(
                "w",
                [4],
                initializer=tf.zeros_initializer(),
                partitioner=tf.fixed_size_partitioner(2),
            )
            train = tf.train.GradientDescentOptimizer(1).minimize(-tf.reduce_sum(weights), step)
            tf.summary.histogram("w", whole := tf.convert_to_tensor(weights))
        target = "grpc://" + cluster.addresses["worker"][0]
        config = tf.ConfigProto(device_filters=["/job:ps"])
        with tf.train.MonitoredTrainingSession(
            target, checkpoint_dir=str(logdir := folder()), save_checkpoint_steps=5, config=config
        ) as session:
            for turn in range(12):
                if turn == 8:
                    tasks[1].kill()
                    tasks[1].wait()
                    cluster.start("ps", 1)
                session.run(train)
            reached, values = session.run([step, whole])
            assert reached == 9 and values.tolist() == [9] * 4
        assert tf.train.load_variable(str(logdir), "w").tolist() == [9] * 4
        assert len(tf.Session(target, config=config).list_devices()) == 3


for scenario in (one_task, queues, compression, resets, vocabularies, timeouts, recovery):
    with tf.Graph().as_default():
        scenario()

with raises(OSError, "port is in use"):
    dtf.Server(dtf.Server.create_local_server().server_def)
with raises(ValueError, "task_index"):
    dtf.Server({"worker": ["localhost:1", "localhost:2"]})

SCRIPT = """
import sys
import tensorflow.compat.v1 as tf
tf.disable_eager_execution()
server = tf.train.Server({"only": [sys.argv[1]]})
print(type(server).__module__, sys.argv[1] in server.target, tf.Session(server.target).run(tf.constant(6) * 7))
"""
tool("dtf-run", f"--make-certificates={(tls := folder())}")
(address,) = Cluster(only=1).addresses["only"]
said = tool(
    sys.executable,
    "-m",
    "dtf",
    scratch(".py", SCRIPT),
    address,
    env={**os.environ, "DTF_TLS": str(tls)},
)
assert_mentions(said.stdout, "dtf.server False 42")
