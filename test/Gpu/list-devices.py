# TensorFlow's client sees the GPUs of each task that is up, and can use them.
# REQUIRES: tensorflow
# RUN: %tensorflow %s

import os

# TensorFlow itself is not to find the stand-in.
visible, os.environ["CUDA_VISIBLE_DEVICES"] = os.environ["CUDA_VISIBLE_DEVICES"], ""

import tensorflow.compat.v1 as tf  # noqa: E402
from harness import Cluster  # noqa: E402
from standin import driver  # noqa: E402

tf.disable_eager_execution()

with Cluster(worker=3) as cluster:
    os.environ["CUDA_VISIBLE_DEVICES"] = visible
    for index, gpus in ((0, 1), (1, 2)):
        with driver(gpus=gpus):
            cluster.start("worker", index)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    with tf.Session("grpc://" + cluster.addresses["worker"][0]) as session:
        devices = session.list_devices()
        assert sum(device.device_type == "CPU" for device in devices) == 3
        gpus = [device for device in devices if device.device_type == "GPU"]
        assert [gpu.name.removeprefix("/job:worker/replica:0/") for gpu in gpus] == [
            "task:0/device:GPU:0",
            "task:1/device:GPU:0",
            "task:1/device:GPU:1",
        ]
        assert {gpu.memory_limit_bytes for gpu in gpus} == {8 << 30}
        with tf.device(gpus[-1].name):
            assert session.run(tf.reduce_sum(tf.range(100.0))) == 4950
