# Both libraries share a process with TensorFlow, which has its own LLVM, protobuf and gRPC.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../../python:%S/../helpers %tensorflow %s

import dtf
import numpy as np
import tensorflow.compat.v1 as tf
from harness import Cluster

tf.disable_eager_execution()
x = tf.placeholder(tf.float32, name="x")
y = tf.tanh(x * 2, name="y")
graph = tf.get_default_graph().as_graph_def().SerializeToString()
values = np.arange(4, dtype=np.float32)

cluster = Cluster(ps=1, worker=1).addresses
with dtf.Task(cluster, "ps:0"), dtf.Task(cluster, "worker:0"):
    session = dtf.Session(cluster["worker"][0])
    got = session.load(graph, feed="x=1", fetch="y", place=lambda _: "/job:ps").run({"x": values})
with tf.Session() as session:
    assert np.allclose(got["y"], session.run(y, {x: values}))
