# An item that was never written is zeros where TensorFlow gives zeros, and an error where it refuses.
# REQUIRES: tensorflow
# RUN: %tensorflow %s

import itertools
import os

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3")

import numpy as np
import tensorflow.compat.v1 as tf
from harness import run, scratch, tool

raw = tf.raw_ops
tf.disable_eager_execution()
tf.logging.set_verbosity(tf.logging.ERROR)


def array(item, count, shape, learns):
    handle, flow = raw.TensorArrayV3(
        size=3, dtype=tf.float32, element_shape=shape, identical_element_shapes=learns
    )
    flow = raw.TensorArrayScatterV3(
        handle=handle, indices=tf.range(count), value=item[None][:count], flow_in=flow
    )
    given = {"handle": handle, "flow_in": flow, "dtype": tf.float32}
    return [
        raw.TensorArrayReadV3(index=1, **given),
        raw.TensorArrayGatherV3(indices=[2, 1], element_shape=shape, **given),
        raw.TensorArrayGatherV3(indices=tf.range(count), element_shape=shape, **given),
    ]


def tensor_list(item, count, shape):
    items = raw.TensorListScatterIntoExistingList(
        input_handle=raw.TensorListReserve(
            element_shape=shape, num_elements=3, element_dtype=tf.float32
        ),
        tensor=item[None][:count],
        indices=tf.range(count),
    )
    given = {"element_shape": -1, "element_dtype": tf.float32}
    return [
        raw.TensorListGetItem(input_handle=items, index=1, **given),
        raw.TensorListPopBack(input_handle=items, **given)[1],
        raw.TensorListStack(input_handle=items, **given),
        raw.TensorListGather(input_handle=items, indices=tf.range(count), **given),
    ]


with tf.Graph().as_default() as graph:
    count = tf.placeholder(tf.int32, [], "count")
    row = tf.placeholder(tf.float32, [None], "row")
    outputs = [
        *array(tf.constant(7.0), count, None, False),
        *array(tf.constant(7.0), count, None, True),
        *array(row, count, [None], True),
        *array(row, count, [2], False),
        *tensor_list(tf.constant(7.0), count, -1),
        *tensor_list(row, count, [-1]),
        *tensor_list(row, count, tf.shape(row)),
    ]
path = scratch(".pb", graph.as_graph_def().SerializeToString())
config = tf.ConfigProto()
config.graph_options.rewrite_options.disable_meta_optimizer = True
session = tf.Session(graph=graph, config=config)

expected, refusals = {0: {}, 1: {}}, 0
for output, written in itertools.product(outputs, expected):
    try:
        expected[written][output.name] = session.run(output, {count: written, row: [1, 2]})
    except tf.errors.OpError:
        flags = f"--feed=count={written}", "--feed=row=[1,2]", f"--fetch={output.name}"
        error = tool("dtf-run", path, *flags, status=1).stderr
        assert "unset" in error or "no items to stack" in error, error
        refusals += 1
assert 10 < refusals < 40
for written, values in expected.items():
    feeds = {"count": np.int32(written), "row": np.float32([1, 2])}
    got = run(path, *(f"--fetch={name}" for name in values), feeds=feeds)
    for name, value in values.items():
        assert np.array_equal(got[name], value), (written, name, got[name], value)
