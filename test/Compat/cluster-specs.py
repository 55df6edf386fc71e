# Tasks whose cluster specs list only some of the tasks, and sessions that bring a cluster_def.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../helpers:%S/../../python %tensorflow %s

import dtf
import tensorflow.compat.v1 as tf
from harness import Cluster, free_address
from sessions import raises, run_each

errors = tf.errors


def chain(*devices):
    """Each device adds a variable of its own to what the one before has given."""
    total = 0
    for device in devices:
        with tf.device(device):
            total = total * 10 + tf.Variable(len(tf.global_variables()) + 1)
    return total


def partial_specs():
    ps, worker = [free_address(), free_address()], free_address()
    for index, address in enumerate(ps):
        dtf.Server({"ps": {index: address}})
    target = dtf.Server({"ps": ps, "worker": {7: worker}}, "worker").target
    total = chain("/job:ps/task:0", "/job:ps/task:1", "/job:worker/task:7", "/job:ps/task:0")
    with tf.Session(target) as session:
        session.run(tf.global_variables_initializer())
        assert session.run(total) == 1234


def cluster_defs():
    # All of them call themselves localhost:0.
    targets = [dtf.Server.create_local_server().target for _ in range(3)]
    first, second, third = (target[len("grpc://") :] for target in targets)

    def session_on(target, shares=False, **jobs):
        config = tf.ConfigProto(cluster_def=tf.train.ClusterSpec(jobs).as_cluster_def())
        config.experimental.share_session_state_in_clusterspec_propagation = shares
        return tf.Session(target, config=config)

    total = chain("/job:ps/task:4", "/job:worker/task:1", "/job:worker/task:0", "/job:ps")
    initialize, jobs = (
        tf.global_variables_initializer(),
        dict(worker=[first, second], ps={4: third}),
    )
    with session_on(targets[0], **jobs) as session:
        session.run(initialize)
        assert [session.run(total) for _ in range(3)] == [1234] * 3
        assert "/job:ps/replica:0/task:4/device:CPU:0" in [d.name for d in session.list_devices()]
        with raises(errors.FailedPreconditionError, "not initialized", "/job:"):
            session_on(targets[0], **jobs).run(total)
    session_on(targets[0], shares=True, **jobs).run(initialize)
    assert session_on(targets[1], shares=True, **jobs).run(total) == 1234

    with raises(errors.InvalidArgumentError, "no task at the session's target"):
        session_on(targets[2], worker=[first]).run(total)
    with raises(errors.InvalidArgumentError, "cluster_def", "'nowhere' is not an address"):
        session_on(targets[0], worker=[first, "nowhere"]).run(total)
    there_and_back = tf.random.uniform([])
    for device in ("/job:ps", "/job:worker/task:1", "/job:ps"):
        with tf.device(device):
            there_and_back = tf.sin(there_and_back)
    twice = {4: second.replace("127.0.0.1", "localhost")}
    with raises(errors.InvalidArgumentError, "two tasks of the cluster are one process"):
        session_on(targets[0], worker=[first, second], ps=twice).run(there_and_back)


def no_script():
    with Cluster(worker=1) as cluster:
        cluster.start("worker")
        session = cluster.enter_context(tf.Session("grpc://" + cluster.addresses["worker"][0]))
        with raises(errors.FailedPreconditionError, "has no script", "dtf.Server"):
            session.run(tf.py_func(lambda: 1, [], tf.int64))


run_each(partial_specs, cluster_defs, no_script)
