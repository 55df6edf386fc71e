# Under `python -m dtf`, nothing runs on TensorFlow's own servers.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../../python %tensorflow -m dtf %s 2>&1 | FileCheck %s
# CHECK: all were refused
# CHECK: the script started no tf.train.Server

import json
import os
from unittest import TestCase

import tensorflow as tf

spec = {"worker": ["127.0.0.1:1", "127.0.0.1:2"], "ps": ["127.0.0.1:3"], "chief": ["127.0.0.1:4"]}
resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(tf.train.ClusterSpec(spec))
workers = {"cluster": {"worker": spec["worker"]}, "task": {"type": "worker", "index": 0}}
os.environ["TF_CONFIG"] = json.dumps(workers)

for attempt in [
    tf.distribute.MultiWorkerMirroredStrategy,
    tf.distribute.MirroredStrategy,
    lambda: tf.distribute.ParameterServerStrategy(resolver),
    lambda: tf.config.experimental_connect_to_host(spec["ps"][0]),
]:
    with TestCase().assertRaisesRegex(NotImplementedError, "cannot stand in for.*-m dtf"):
        attempt()
assert tf.distribute.Server.__module__ == "dtf.server"
assert tf.distribute.get_strategy().run(lambda: tf.constant(2) * 3) == 6
print("all were refused", flush=True)
