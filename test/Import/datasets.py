# tf.data pipelines give TensorFlow's elements in TensorFlow's order, and fail where it does.
# REQUIRES: tensorflow
# RUN: %tensorflow %s
#
# It also runs with TensorFlow 1.14. A longer run: datasets.py --rounds=N [--seed=FIRST].

import argparse
import gzip
import os
import random
import zlib

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")

import numpy as np
import tensorflow.compat.v1 as tf
from harness import Cluster, assert_mentions, run, scratch, tool

Dataset, extra = tf.data.Dataset, tf.data.experimental
tf.disable_eager_execution()
tf.logging.set_verbosity(tf.logging.ERROR)


def random_stage(chance, numbers):
    """One more stage on a dataset of i64 scalars."""
    n, m, seed = chance.randint(1, 4), chance.randint(1, 3), chance.randint(0, 99)
    parallel = chance.choice([None, 2, -1])

    def few(x):
        return Dataset.range(x, x + x % 4)

    def windows(key, window):
        return window.batch(n).map(lambda x: tf.reduce_sum(x) + key)

    stages = [
        lambda: numbers.map(lambda x: x * n + 1, parallel),
        lambda: numbers.filter(lambda x: x % (n + 1) > 0),
        lambda: numbers.flat_map(few),
        lambda: numbers.interleave(few, n, m, parallel and min(parallel, n)),
        lambda: numbers.apply(extra.parallel_interleave(few, n, m)),
        lambda: numbers.batch(n, drop_remainder=m > 1).apply(extra.unbatch()),
        lambda: numbers.apply(extra.map_and_batch(lambda x: x + m, n)).map(tf.reduce_max),
        lambda: numbers.shuffle(3 * n, seed, reshuffle_each_iteration=m > 1),
        lambda: numbers.shuffle(3 * n, seed).repeat(m),
        lambda: numbers.apply(extra.shuffle_and_repeat(3 * n, m, seed)),
        lambda: numbers.repeat(m),
        lambda: numbers.repeat().take(5 * n),
        lambda: numbers.skip(n - 1),
        lambda: numbers.shard(m, n % m),
        lambda: numbers.cache().repeat(2),
        lambda: numbers.prefetch(n),
        lambda: numbers.concatenate(Dataset.range(9, 0, -n)),
        lambda: numbers.apply(extra.enumerate_dataset(n)).map(lambda i, x: x + i),
        lambda: numbers.apply(extra.group_by_window(lambda x: x % (m + 1), windows, n)),
        lambda: numbers.apply(extra.scan(np.int64(n), lambda sum_, x: (sum_ + x, sum_))),
    ]
    return chance.choice(stages)()


def random_pipeline(chance):
    numbers = Dataset.range(chance.randint(0, 14))
    for _ in range(chance.randint(2, 5)):
        numbers = random_stage(chance, numbers)
    return numbers.take(60).batch(60)


def write_records(records, compression=""):
    path = scratch(".tfrecord")
    with tf.io.TFRecordWriter(path, tf.io.TFRecordOptions(compression)) as writer:
        for record in records:
            writer.write(record)
    return path


def example(i):
    made = tf.train.Example()
    made.features.feature["size"].float_list.value.append(i / 2)
    made.features.feature["ids"].int64_list.value.extend(range(i % 3))
    return made.SerializeToString()


def file_pipelines():
    text = b"one\r\n\ntwo words\nlast"
    table = scratch(".csv", 'id,name,size\n1,"a,b",0.5\n2,,NA\n3,"two\nlines",7\n')
    examples = [example(i) for i in range(7)]
    features = {"size": tf.io.FixedLenFeature([], tf.float32), "ids": tf.io.VarLenFeature(tf.int64)}
    shards = [scratch(".shard", f"{i}a\n{i}b\n") for i in range(3)]
    yield tf.data.TextLineDataset([scratch("", text), scratch("", "")] * 2).batch(9)
    yield tf.data.TextLineDataset(scratch("", gzip.compress(text)), "GZIP").batch(9)
    yield tf.data.TextLineDataset(scratch("", zlib.compress(text)), "ZLIB").batch(9)
    # More than one chunk of records.
    yield tf.data.TextLineDataset(scratch("", "\n".join(map(str, range(2500))))).batch(2000)
    yield tf.data.FixedLengthRecordDataset(scratch("", "HHabcdefghiF"), 3, 2, 1).batch(9)
    yield extra.CsvDataset(table, [tf.int64, "?", 1.5], header=True, na_value="NA").batch(2)
    yield extra.CsvDataset(table, [0, 0.0], header=True, na_value="NA", select_cols=[0, 2]).batch(9)
    yield (
        Dataset.list_files(os.path.dirname(shards[0]) + "/*.shard", seed=3)
        .interleave(tf.data.TextLineDataset, 2)
        .batch(9)
    )
    records = tf.data.TFRecordDataset(write_records(examples, "GZIP"), "GZIP")
    yield records.map(lambda x: tf.io.parse_single_example(x, features)).batch(4)
    yield records.batch(4).map(lambda x: tf.io.parse_example(x, features)).apply(extra.unbatch())
    yield records.batch(4).apply(extra.parse_example_dataset(features))


def tensor_pipelines():
    sparse = tf.SparseTensor([[0, 0, 1], [0, 1, 0], [2, 1, 1]], [1.0, 2.0, 3.0], [4, 2, 2])
    ramps = Dataset.range(5).map(lambda n: (tf.range(n), tf.fill([n % 2, n], "x")))
    yield Dataset.from_tensor_slices((np.eye(3), [b"a", b"b", b"c"])).batch(2)
    yield Dataset.from_tensors({"x": [1, 2], "y": True}).repeat(2)
    yield Dataset.from_tensor_slices(sparse).batch(3)
    yield Dataset.from_tensor_slices(sparse).map(lambda x: tf.sparse.to_dense(x)[1])
    yield Dataset.from_sparse_tensor_slices(sparse)
    if hasattr(tf, "RaggedTensorSpec"):
        ragged = tf.RaggedTensor.from_row_lengths(np.arange(10).reshape(5, 2), [2, 0, 3])
        yield Dataset.from_tensors(ragged).apply(extra.unbatch()).batch(2).map(lambda x: x.values)
    yield ramps.padded_batch(3, ([None], [2, None]), (np.int64(-1), "pad"))
    yield ramps.padded_batch(2, ([6], [None, None]), drop_remainder=True)
    yield ramps.map(lambda x, _: x).apply(
        extra.bucket_by_sequence_length(tf.size, [2, 6], [2, 2, 2], pad_to_bucket_boundary=True)
    )
    yield Dataset.range(9).apply(extra.take_while(lambda x: x < 3)).batch(9)
    yield Dataset.range(-2, 3).map(lambda x: 6 // x).apply(extra.ignore_errors()).batch(9)
    yield Dataset.range(5).map(lambda x: tf.cond(x > 2, lambda: -x, lambda: x * x)).batch(9)
    yield (
        Dataset.range(5)
        .map(lambda n: tf.while_loop(lambda x: x < 20, lambda x: x * 2 + n, [n + 1]))
        .batch(9)
    )
    yield Dataset.range(20).map(lambda n: Dataset.range(n * 9).reduce(n, tf.add), 4).batch(20)
    yield Dataset.range(0).repeat().batch(2)


def tensors_in(element):
    parts = tf.nest.flatten(element)
    groups = [
        (each.indices, each.values, each.dense_shape) if hasattr(each, "dense_shape") else [each]
        for each in parts
    ]
    return [tensor for group in groups for tensor in group]


def drain(dataset, session):
    """Tensors that take all elements in one step, and then find the end."""
    counter, count = tf.data.make_one_shot_iterator(dataset).get_next(), 0
    try:
        while True:
            session.run(counter)
            count += 1
    except tf.errors.OutOfRangeError:
        pass
    iterator, tensors = tf.data.make_one_shot_iterator(dataset), []
    for _ in range(count):
        with tf.control_dependencies(tensors[-1:]):
            tensors += tensors_in(iterator.get_next())
    with tf.control_dependencies(tensors[-1:]):
        return [*tensors, extra.get_next_as_optional(iterator).has_value()]


def saved(graph):
    return scratch(".pb", graph.as_graph_def().SerializeToString())


def compare(graph, tensors, wanted, *flags):
    got = run(saved(graph), *(f"--fetch={each.name}" for each in tensors), *flags)
    for tensor, value in zip(tensors, map(np.asarray, wanted)):  # noqa: B905
        value = value.astype("S") if value.dtype == object else value
        assert got[tensor.name].shape == value.shape, (tensor.name, got[tensor.name], value)
        np.testing.assert_array_equal(got[tensor.name], value, tensor.name)


def compare_pipelines(make_all):
    with tf.Graph().as_default() as graph, tf.Session() as session:
        tensors = []
        for number, dataset in enumerate(make_all()):
            with tf.name_scope(f"pipeline_{number}"):
                tensors += drain(dataset, session)
        compare(graph, tensors, session.run(tensors))


def compare_iterators():
    """Restarting, string handles, and functions that capture a table and a variable."""
    with tf.Graph().as_default() as graph, tf.Session() as session:
        table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(["a", "b"], np.int64([5, 7])), -1
        )
        scale = tf.Variable(np.int64(3), use_resource=True)
        words = Dataset.from_tensor_slices(["b", "z", "a"]).map(lambda x: table.lookup(x) * scale)
        own = tf.data.Iterator.from_structure(tf.int64, [])
        other = tf.data.make_one_shot_iterator(Dataset.range(40, 50))
        tensors = []

        def then(make):
            with tf.control_dependencies(tensors[-1:]):
                made = make()
            with tf.control_dependencies([made]):
                tensors.append(tf.identity(made if isinstance(made, tf.Tensor) else 0))

        def by_handle(iterator):
            return tf.data.Iterator.from_string_handle(iterator.string_handle(), tf.int64, [])

        for dataset in (words, Dataset.range(5), words):
            then(lambda dataset=dataset: own.make_initializer(dataset))
            for iterator in (own, by_handle(other), by_handle(own)):
                then(iterator.get_next)
        tensors.append(extra.get_single_element(words.skip(2)))
        tensors.append(words.reduce(np.int64(1), lambda product, x: product * x + scale))
        session.run(tf.group(tf.tables_initializer(), scale.initializer, name="prepare"))
        compare(graph, tensors, session.run(tensors), "--init=prepare")


def check_homes():
    """An iterator goes to the ps task of the variable that it captures, in every entry."""
    with tf.Graph().as_default() as graph:
        with tf.device("/job:ps"):
            scale = tf.Variable(np.int64(3), use_resource=True)
        with tf.device("/job:worker"):
            scaled = Dataset.range(3).map(lambda x: x * scale).batch(3)
            iterator = tf.data.make_initializable_iterator(scaled)
            tf.group(scale.initializer, iterator.initializer, name="prepare")
            cluster = f"--cluster={Cluster(ps=1, worker=1).file}"
            compare(graph, [iterator.get_next()], [[0, 3, 6]], "--init=prepare", cluster)


def compare_failures():
    zero, lines = tf.placeholder_with_default(np.int64(0), []), tf.data.TextLineDataset
    cut = write_records([b"whole", b"cut short"])
    os.truncate(cut, os.path.getsize(cut) - 6)
    ramps = Dataset.range(3).map(tf.range)
    cases = [
        (Dataset.range(0), "End of sequence"),
        (Dataset.range(3).batch(zero), "size must be at least 1"),
        (Dataset.range(3).shuffle(zero), "size must be at least 1"),
        (Dataset.range(3).shard(2, zero + 2), "no shard 2 among 2"),
        (Dataset.range(0, 3, zero), "must not be 0"),
        (ramps.batch(2), "cannot batch tensors of the shapes [0] and [1]"),
        (ramps.padded_batch(3, [1]), "cannot pad a tensor of shape [2] to [1]"),
        (lines(cut + ".absent"), cut + ".absent"),
        (tf.data.TFRecordDataset(cut).batch(2), cut, "21"),
        (extra.CsvDataset(scratch(".csv", "1\nx\n"), [0]).batch(2), ".csv", "2", "'x'"),
        (extra.CsvDataset(scratch(".csv", ""), [0], header=True), "should have a header"),
    ]
    steps = [(tf.data.make_initializable_iterator(dataset), words) for dataset, *words in cases]
    unstarted = tf.data.make_initializable_iterator(Dataset.range(3)).get_next()
    targets = [(unstarted, ["has not been initialized"])]
    for iterator, words in steps:
        with tf.control_dependencies([iterator.initializer]):
            targets.append((tensors_in(iterator.get_next())[0], words))
    graph = saved(tf.get_default_graph())
    with tf.Session() as session:
        for tensor, words in targets:
            np.testing.assert_raises(tf.errors.OpError, session.run, tensor)
            said = tool("dtf-run", graph, f"--fetch={tensor.name}", status=1).stderr
            assert_mentions(said, *words)


parser = argparse.ArgumentParser()
parser.add_argument("--rounds", type=int, default=1)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
for seed in range(options.seed, options.seed + options.rounds):
    chance = random.Random(seed)
    compare_pipelines(lambda chance=chance: [random_pipeline(chance) for _ in range(16)])
compare_pipelines(file_pipelines)
compare_pipelines(tensor_pipelines)
compare_iterators()
check_homes()
compare_failures()
