"""Fits a slope on a parameter server, as TensorFlow 1 programs do. Nothing here names dtf.

python between_graph.py ps|worker PS_ADDRESS WORKER_ADDRESS
"""

import sys

import tensorflow.compat.v1 as tf

job, ps, worker = sys.argv[1:]
tf.disable_eager_execution()
cluster = tf.train.ClusterSpec({"ps": [ps], "worker": [worker]})
server = tf.train.Server(cluster, job_name=job)
if job == "ps":
    server.join()
    sys.exit()

with tf.device(tf.train.replica_device_setter(cluster=cluster)):
    slope = tf.Variable(0.0, name="slope")
    x = tf.random_normal([32])
    loss = tf.reduce_mean(tf.square(slope * x - 3 * x))
    train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)

with tf.train.MonitoredTrainingSession(server.target) as session:
    for _ in range(100):
        session.run(train)
    print(f"slope {session.run(slope):.2f}")
