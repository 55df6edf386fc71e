# A script's Saver gives it a whole checkpoint or an error, also where tasks have disks of their own.
# REQUIRES: tensorflow, namespaces
# RUN: %tensorflow %s

import os
import shutil
import tempfile
from pathlib import Path
from unittest import TestCase

import tensorflow.compat.v1 as tf
from harness import Cluster, assert_mentions

tf.disable_eager_execution()
errors, raises = tf.errors, TestCase().assertRaisesRegex


def start(cluster, job, index=0, private=None, isolation=(), settings=()):
    """With `private`, the task has an empty disk of its own in that folder. Returns its root."""
    command = ["dtf-run", "--serve", f"--cluster={cluster.file}"]
    command += [f"--job_name={job}", f"--task_index={index}"]
    if private:
        mount = ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(private)]
        command = ["unshare", "--mount", *mount, *command]
    task = cluster.spawn("env", *settings, *isolation, *command)
    assert_mentions(task.stderr.readline(), "serving")
    return f"/proc/{task.pid}/root"


class Model:
    """One variable on each of these tasks."""

    def __init__(self, cluster, *tasks):
        self.variables = []
        for index, task in enumerate(tasks):
            with tf.device("/job:{}/task:{}".format(*task)):
                self.variables.append(tf.Variable(0, name=f"v{index}"))
        self.session = cluster.enter_context(tf.Session("grpc://" + cluster.addresses["worker"][0]))
        self.value = tf.placeholder(tf.int32, [])
        self.assign = [each.assign(self.value) for each in self.variables]

    def save(self, saver, prefix, value):
        self.session.run(self.assign, {self.value: value})
        saver.save(self.session, str(prefix), write_meta_graph=False)

    def comes_back(self, saver, prefix, value):
        self.save(saver, prefix, value)
        for index in range(len(self.variables)):
            assert tf.train.load_variable(str(prefix), f"v{index}") == value
        self.session.run(self.assign, {self.value: -1})
        saver.restore(self.session, str(prefix))
        assert set(self.session.run(self.variables)) == {value}


def copy_checkpoint(source, destination):
    Path(destination).parent.mkdir(exist_ok=True)
    for file in source.parent.glob(source.name + ".*"):
        shutil.copy(file, str(destination) + file.suffix)


def a_ps_with_its_own_disk(cluster, shared, apart):
    start(cluster, "worker"), start(cluster, "ps", 0)
    root = start(cluster, "ps", 1, private=apart)
    model = Model(cluster, ("ps", 0), ("ps", 1))
    plain, sharded = tf.train.Saver(), tf.train.Saver(sharded=True)
    last_only = tf.train.Saver(model.variables[1:], sharded=True)
    with tf.device("/job:ps/task:1"):
        pinned = tf.train.Saver()

    model.comes_back(sharded, shared / "model", 1)
    model.comes_back(plain, apart / "model", 2)
    with raises(errors.NotFoundError, "a folder that all tasks share"):
        sharded.restore(model.session, str(apart / "model"))
    with raises(errors.NotFoundError, "a folder that all tasks share"):
        model.save(sharded, apart / "new", 3)
    # An older checkpoint of that name does not pass for the new one, in either direction.
    for saver in (last_only, pinned):
        for name in ("new", "model"):
            with raises(errors.FailedPreconditionError, "task ps:1, where the script does not see"):
                model.save(saver, apart / name, 4)
    assert tf.train.latest_checkpoint(str(apart)) == str(apart / "model")
    with raises(errors.FailedPreconditionError, "ps:1 .* not the checkpoint that the script has"):
        sharded.restore(model.session, str(apart / "model"))
    # A copy on each host will do.
    copy_checkpoint(apart / "model", f"{root}{apart}/model")
    sharded.restore(model.session, str(apart / "model"))
    assert model.session.run(model.variables) == [2, 2]

    with tf.device("/job:ps/task:0"):
        shard = tf.raw_ops.SaveV2(
            prefix=str(apart / "model"), tensor_names=["v0"], shape_and_slices=[""], tensors=[9]
        )
    with tf.device("/job:ps/task:1"), tf.control_dependencies([shard]):
        merge = tf.raw_ops.MergeV2Checkpoints(
            checkpoint_prefixes=[str(apart / "model")], destination_prefix=str(apart / "merged")
        )
    with raises(errors.FailedPreconditionError, "ps:1 has merged an old"):
        model.session.run(merge)


def the_sessions_task_with_its_own_disk(cluster, shared, apart):
    start(cluster, "worker", private=apart)
    model, saver = Model(cluster, ("worker", 0)), tf.train.Saver()
    model.comes_back(saver, shared / "model", 1)
    with raises(errors.FailedPreconditionError, "task worker:0, where the script does not see"):
        model.save(saver, apart / "model", 2)
    # The task stays in the folder where it was started.
    os.chdir(apart)
    with raises(errors.FailedPreconditionError, "absolute path"):
        model.save(saver, "./model", 3)


def a_script_that_the_task_cannot_see(cluster, shared, apart):
    hidden = ["unshare", "--pid", "--mount-proc", "--kill-child"]
    start(cluster, "worker", isolation=hidden, settings=[f"DTF_SHARED_FOLDERS=/none:{shared}/"])
    model, saver = Model(cluster, ("worker", 0)), tf.train.Saver()
    model.comes_back(saver, shared / "model", 1)
    with raises(errors.FailedPreconditionError, "another host .* DTF_SHARED_FOLDERS"):
        model.save(saver, apart / "model", 2)


for check in (
    a_ps_with_its_own_disk,
    the_sessions_task_with_its_own_disk,
    a_script_that_the_task_cannot_see,
):
    with tempfile.TemporaryDirectory() as top, Cluster(ps=2, worker=1) as tasks:
        os.chdir(top)
        # One name begins with the other.
        folders = Path(top, "disk"), Path(top, "disk2")
        for each in folders:
            each.mkdir()
        with tf.Graph().as_default():
            check(tasks, *folders)
