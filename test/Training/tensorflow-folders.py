# A job leaves TensorFlow's checkpoints alone, and TensorFlow's objects load what it has trained.
# REQUIRES: tensorflow
# RUN: %tensorflow %s

import numpy as np
import tensorflow as tf
from counting import contents, job
from harness import Cluster, assert_mentions
from training import folder, steps_saved

v1 = tf.compat.v1

with tf.Graph().as_default(), v1.Session() as session:
    step = v1.train.get_or_create_global_step()
    train = tf.group(step.assign_add(1), name="train")
    # dtf has no complex numbers, and the job does not use these.
    phases = v1.get_variable("phases", initializer=np.complex64([1 + 2j]), collections=[])
    split = v1.get_variable("split", [4, 2], partitioner=v1.fixed_size_partitioner(2))
    saver = v1.train.Saver([step, phases, split])
    session.run([v1.global_variables_initializer(), phases.initializer])
    want = session.run(split.as_tensor())
    logdir = folder()
    for _ in range(2):
        session.run(train)
        saver.save(session, f"{logdir}/model.ckpt", global_step=step)

theirs = {path: data for path, data in contents(logdir).items() if path.name != "checkpoint"}
flags = ["--target=train", "--checkpoint-steps=10", "--keep-checkpoints=2"]
job(f"{logdir}/model.ckpt-2.meta", logdir, *flags, "--steps=40")
assert theirs.items() <= contents(logdir).items() and steps_saved(logdir) == [1, 2, 32, 42]
reader = tf.train.load_checkpoint(str(logdir))
assert reader.get_tensor("global_step") == 42 and reader.get_tensor("phases") == [1 + 2j]
np.testing.assert_array_equal(reader.get_tensor("split"), want)


class Counter(tf.Module):
    def __init__(self, idle):
        self.parts = {"count": tf.Variable(0.0), "idle": tf.Variable([idle, idle])}

    @tf.function(input_signature=[])
    def step(self):
        return {"count": self.parts["count"].assign_add(1.0)}


counter = Counter(5.0)
tf.saved_model.save(counter, str(model := folder()), signatures=counter.step)
for _ in range(2):
    job(model, logdir := model / "log", "--steps=7", "--keep-checkpoints=1")
fresh = Counter(0.0)
tf.train.Checkpoint(fresh).restore(tf.train.latest_checkpoint(str(logdir))).expect_partial()
assert fresh.parts["count"].numpy() == 14 and list(fresh.parts["idle"].numpy()) == [5, 5]

# Nobody would give this graph's steps their tokens.
with tf.Graph().as_default(), v1.device(v1.train.replica_device_setter(1)):
    step = v1.train.get_or_create_global_step()
    weight = v1.Variable(1.0, name="weight")
    optimizer = v1.train.SyncReplicasOptimizer(v1.train.GradientDescentOptimizer(0.01), 2, 2)
    tf.group(optimizer.minimize(weight * weight, step), name="train")
    v1.train.export_meta_graph(meta := f"{folder()}.meta")
flags = [f"--cluster={Cluster(ps=1, worker=2).file}", "--each-worker", "--target=train"]
assert_mentions(job(meta, folder(), *flags, status=1), "SyncReplicasOptimizer", "python -m dtf")
