"""Writes models/: a checkpoint with its graph, and two SavedModels. It needs TensorFlow 2."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
MODELS = Path(__file__).resolve().parent / "models"
X = np.arange(600, dtype=np.float32).reshape(2, 300) / 600


def checkpoint():
    """In three shards, with a partitioned variable, a table, a renamed variable and a queue runner."""
    with v1.Graph().as_default():
        v1.set_random_seed(1)
        x = v1.placeholder(tf.float32, [None, 300], name="x")
        with v1.device("/cpu:0"):
            w = v1.get_variable("w", [300, 2], partitioner=v1.fixed_size_partitioner(3))
        with v1.device("/cpu:1"):
            bias = v1.Variable([1.0, 2.0], name="bias")
            words = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1, name="words")
        step = v1.train.get_or_create_global_step()
        y = v1.add(x @ tf.convert_to_tensor(w), bias, name="y")
        v1.identity(words.lookup(tf.constant(["b", "c"])), name="found")

        source = v1.FIFOQueue(10, tf.float32, [], name="source")
        with v1.control_dependencies([source.enqueue_many([[1.0, 2.0, 3.0]])]):
            v1.add_to_collection("local_init_op", source.close())
        doubled = v1.FIFOQueue(1, tf.float32, [], name="doubled")
        v1.train.add_queue_runner(
            v1.train.QueueRunner(doubled, [doubled.enqueue(source.dequeue() * 2)])
        )
        with v1.control_dependencies([bias.assign_add(tf.fill([2], doubled.dequeue()))]):
            v1.group(step.assign_add(1), name="train")

        table = v1.get_collection("saveable_objects")[0]
        saver = v1.train.Saver(
            {"w": w, "offset": bias, "global_step": step, "words": table},
            sharded=True,
            save_relative_paths=True,
        )
        with v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
            session.run(
                [
                    v1.global_variables_initializer(),
                    words.insert(tf.constant(["a", "b"]), tf.constant([5, 7], tf.int64)),
                ]
            )
            saver.save(session, str(MODELS / "checkpoint" / "model"))
            return session.run(y, {x: X})


class Scorer(tf.Module):
    def __init__(self, vocabulary):
        self.w = tf.Variable(np.linspace(-1, 1, 600, dtype=np.float32).reshape(300, 2))
        self.frozen = tf.constant(np.linspace(0, 1, 300, dtype=np.float32))
        lines = tf.lookup.TextFileInitializer(vocabulary, tf.string, -2, tf.int64, -1)
        self.table = tf.lookup.StaticHashTable(lines, -1)

    @tf.function(input_signature=[tf.TensorSpec([None, 300], name="features")])
    def score(self, features):
        return {"scores": (features * self.frozen) @ self.w}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="words")])
    def index(self, words):
        return {"ids": self.table.lookup(words)}


def saved_model_2():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        (vocabulary := Path("words.txt")).write_text("red\ngreen\nblue\n")
        model = Scorer(str(vocabulary))
        tf.saved_model.save(
            model, str(MODELS / "saved2"), {"serving_default": model.score, "index": model.index}
        )
    return model.score(X)["scores"].numpy()


def saved_model_1():
    with v1.Graph().as_default(), v1.Session() as session:
        examples = v1.placeholder(tf.string, [None], name="examples")
        parsed = v1.parse_example(examples, {"x": v1.FixedLenFeature([1], tf.float32)})
        x = v1.identity(parsed["x"])
        y = x * v1.Variable(3.0, name="Variable")
        session.run(v1.global_variables_initializer())
        define = v1.saved_model.predict_signature_def
        builder = v1.saved_model.Builder(str(MODELS / "saved1"))
        signatures = {
            "triple": define({"x": x}, {"y": y}),
            "parse": define({"examples": examples}, {"parsed": y}),
        }
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save(as_text=True)


shutil.rmtree(MODELS, ignore_errors=True)
(MODELS / "checkpoint").mkdir(parents=True)
saved_model_1()
np.savez(MODELS / "expected.npz", x=X, y=checkpoint(), scores=saved_model_2())
(MODELS / "saved2" / "fingerprint.pb").unlink(missing_ok=True)
