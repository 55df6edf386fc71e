# py_func and from_generator run in the script's own process, and give what they do in TensorFlow.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../helpers:%S/../../python %tensorflow %s

import os
import threading

import dtf
import numpy as np
import tensorflow.compat.v1 as tf
from sessions import raises, run_each

errors = tf.errors
TARGET = dtf.Server.create_local_server().target
chance = np.random.RandomState(0)


def assert_as_tensorflow(fetches, feeds=None):
    wanted = tf.Session().run(fetches, feeds)
    with tf.Session(TARGET) as session:
        # The second run does without gRPC.
        for found in [session.run(fetches, feeds) for _ in range(2)]:
            for one, other in zip(found, wanted):
                assert type(one) is type(other) and np.shape(one) == np.shape(other), (one, other)
                assert np.asarray(one).dtype == np.asarray(other).dtype, (one, other)
                if np.asarray(one).dtype.kind == "f":
                    np.testing.assert_allclose(one, other, rtol=1e-5)
                else:
                    np.testing.assert_array_equal(one, other)


def same(value):
    """A tensor of unknown rank."""
    value = tf.convert_to_tensor(value)
    return tf.py_func(lambda x: x, [value], value.dtype)


def values():
    kinds = tf.py_func(
        lambda *given: " ".join(type(each).__name__ for each in given), [1.5, "a", [1]], tf.string
    )
    numbers = [
        same(np.array(chance.rand(*shape) * 100).astype(dtype))
        for shape in [(), (0, 2), (3, 1, 2)]
        for dtype in ("float16", "float64", "int8", "uint16", "int64", "bool")
    ]
    texts = [same([[b"a\0", b""], [b"\xff" * 300, b"b"]]), same("")]
    texts += tf.py_func(lambda: (["é", "ab"], np.array([b"wx", b"yz"])), [], [tf.string] * 2)
    swapped = tf.py_func(lambda: np.arange(6).reshape(2, 3).T, [], tf.int64, stateful=False)
    process = tf.py_func(os.getpid, [], tf.int64)
    large = same(same(tf.range(1_000_000)))
    assert_as_tensorflow([kinds, *numbers, *texts, swapped, process, large])


def ranks():
    rows = np.float32(chance.randn(3, 4))
    weights = tf.placeholder_with_default(np.float32(chance.randn(4, 4)), [4, 4])
    declared, later = same(rows), tf.cast(same(rows), tf.float64)
    declared.set_shape([None, 4])
    later.set_shape([3, None])
    loss = tf.reduce_mean(tf.square(tf.matmul(same(rows), weights) * same(rows[0])))
    assert_as_tensorflow(
        [
            declared[1:],
            tf.transpose(later),
            tf.ensure_shape(same(rows), [3, None])[0],
            tf.reshape(same(rows), [2, -1]),
            tf.tanh(same(rows) * 2) + same(rows),
            tf.reduce_max(same(rows)),
            tf.concat([same(rows), weights], 0),
            tf.cond(same(False), lambda: rows, lambda: -weights),
            *[op(same(rows)) for op in (tf.shape, tf.rank, tf.size)],
            loss,
            *tf.gradients(loss, weights),
        ]
    )
    with tf.Session(TARGET) as session:
        with raises(errors.UnimplementedError, "rank of its input 'PyFunc", "set_shape"):
            session.run(tf.transpose(same(rows)))
        with raises(errors.InvalidArgumentError, r"f32\[3, 4\]", r"compiled for f32\[\?\]"):
            session.run(same(rows) * rows[0])
        with raises(errors.InvalidArgumentError, "cannot be fetched", "variant"):
            session.run(tf.raw_ops.OptionalFromValue(components=[rows]))
        with raises(errors.InvalidArgumentError, "must have one shape"):
            session.run(same(rows) + same(rows[0]))


def eager_functions():
    x = tf.placeholder(tf.float32, [2])
    y = tf.py_function(lambda x: x * x if x.numpy().sum() > 0 else -x, [x], tf.float32)
    assert_as_tensorflow([y, *tf.gradients(y, x, tf.ones([2]))], {x: [1, 3]})


def exceptions():
    def answer():
        if isinstance(answers[-1], type):
            raise answers[-1]("on purpose")
        return answers[-1]

    answers, result = [], tf.py_func(answer, [], tf.float32, name="asked")
    declared = tf.py_func(answer, [], tf.float32)
    declared.set_shape([2])
    with tf.Session(TARGET) as session:
        for given, error, *words in [
            (StopIteration, errors.OutOfRangeError),
            (
                ValueError,
                errors.InvalidArgumentError,
                "'asked'",
                "ValueError: on purpose",
                "answer",
            ),
            (TypeError, errors.InvalidArgumentError),
            (MemoryError, errors.ResourceExhaustedError),
            (NotImplementedError, errors.UnimplementedError),
            (SystemExit, errors.UnknownError),
            (1.0, errors.InvalidArgumentError, r"gave f64\[\]", "expects f32"),
            ([1.0, 2.0], errors.InvalidArgumentError, "gave 2 values", "expects 1"),
            (None, errors.InvalidArgumentError, "gave 0 values"),
            (1j, errors.InvalidArgumentError, "complex128"),
        ]:
            answers.append(given)
            with raises(error, *words):
                session.run(result)
            answers.append(np.float32(7))
            assert session.run(result) == 7
        with raises(errors.InvalidArgumentError, r"is f32\[\]", r"expects f32\[2\]"):
            session.run(declared)
        stranger = tf.raw_ops.PyFunc(input=[], token="elsewhere", Tout=[tf.int32])
        with raises(errors.InvalidArgumentError, "no function 'elsewhere'"):
            session.run(stranger)


def waiting():
    """Functions wait for each other, run steps themselves, and outlast a step's timeout."""
    meeting, released = threading.Barrier(5, timeout=60), threading.Event()
    six = tf.constant(2) * 3
    with tf.Session(TARGET) as session:
        arrivals = [tf.py_func(meeting.wait, [], tf.int64) for _ in range(meeting.parties)]
        assert sorted(session.run(arrivals)) == list(range(meeting.parties))
        nested = tf.py_func(lambda: session.run(six), [], tf.int32)
        assert [session.run(nested) for _ in range(3)] == [6] * 3
        stuck = tf.py_func(released.wait, [], tf.bool)
        with raises(errors.DeadlineExceededError):
            session.run(stuck, options=tf.RunOptions(timeout_in_ms=100))
        assert session.run(nested) == 6
        released.set()
        assert session.run(stuck)


def generators():
    def rows(count):
        for index in range(count):
            yield f"row {index}", np.arange(index, dtype=np.int32), [index, 0.5]

    def everything(session, element):
        elements = []
        with raises(errors.OutOfRangeError):
            while True:
                elements.append(session.run(element))
        return elements

    types = tf.string, tf.int32, tf.float32
    declared = tf.data.Dataset.from_generator(rows, types, ([], [None], [2]), args=[5])
    open_ranks = tf.data.Dataset.from_generator(rows, types, args=[4])
    pipelines = [
        declared.repeat(2).padded_batch(3, ([], [None], [2])).prefetch(2),
        declared.map(lambda text, numbers, pair: tf.size(same(numbers))),
        open_ranks,
        open_ranks.map(lambda text, numbers, pair: same(pair) * 2).batch(3),
    ]
    if hasattr(tf.data, "DatasetSpec"):
        signature = tf.TensorSpec([None], tf.int64)
        listed = tf.data.Dataset.from_generator(lambda: [[1], [2, 3]], output_signature=signature)
        pipelines.append(listed.map(lambda row: row[-1]))
    for pipeline in pipelines:
        element = tf.data.make_one_shot_iterator(pipeline).get_next()
        with tf.Session(TARGET) as own, tf.Session() as theirs:
            np.testing.assert_equal(everything(own, element), everything(theirs, element))


run_each(values, ranks, eager_functions, exceptions, waiting, generators)
