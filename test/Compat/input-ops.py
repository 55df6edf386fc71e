# Parsers, readers and staging areas give what TensorFlow's own session gives, and fail as it does.
# REQUIRES: tensorflow
# RUN: env PYTHONPATH=%S/../helpers:%S/../../python TF_CPP_MIN_LOG_LEVEL=3 %tensorflow %s
#
# Each scenario yields what it sees. It runs once in TensorFlow and once on a task of dtf.

import gzip
import sys
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import dtf
import numpy as np
import tensorflow.compat.v1 as tf
from harness import PATIENCE, assert_mentions, scratch
from pictures import png_of
from tensorflow.python.ops.data_flow_ops import MapStagingArea, StagingArea
from training import folder

tf.disable_eager_execution()
tf.logging.set_verbosity(tf.logging.ERROR)
FILES = Path(folder())
FILES.mkdir()
Seen = Iterator[tuple[Any, Any]]


def outcome(session: Any, fetches: Any, feeds: Any = None) -> Any:
    try:
        return session.run(fetches, feeds)
    except tf.errors.OpError as error:
        return type(error).__name__


def each_of(session: Any, inputs: list[bytes], *parsers: Any) -> Seen:
    text = tf.placeholder(tf.string, [])
    for number, parser in enumerate(parsers):
        run = session.make_callable(parser(text), [text])
        for given in inputs:
            try:
                yield (number, given[:60]), run(given)
            except tf.errors.OpError as error:
                yield (number, given[:60]), type(error).__name__


def random_texts(pieces: list[bytes], count: int) -> list[bytes]:
    random = np.random.default_rng(1)
    return [
        b"".join(pieces[i] for i in random.integers(len(pieces), size=random.integers(7)))
        for _ in range(count)
    ]


def csv_edges(session: Any) -> Seen:
    yield from each_of(
        session,
        random_texts([b",", b",", b'"', b'""', b'"a"', b"1", b"NA", b"\r", b"\n", b" "], 150),
        lambda row: tf.io.decode_csv(row, [["x"], [2]], na_value="NA"),
        lambda row: tf.io.decode_csv(row, [["x"]], select_cols=[1]),
        lambda row: tf.io.decode_csv(row, [tf.constant([], tf.string)], use_quote_delim=False),
    )


def number_edges(session: Any) -> Seen:
    texts = b"+1|-0| 1 |- 1|1.0|0x1p3|1e|1e400|1e-40|-Infinity|nan|.5|.||1,0|1\0|2147483648|+-1"
    types = (tf.float32, tf.float64, tf.int32, tf.uint32)
    parsers = [lambda text, dtype=dtype: tf.strings.to_number(text, dtype) for dtype in types]
    yield from each_of(session, texts.split(b"|"), *parsers)


def example_edges(session: Any) -> Seen:
    def example(**lists: Any) -> bytes:
        features = tf.train.Features(feature={"a": tf.train.Feature(**lists)})
        return tf.train.Example(features=features).SerializeToString()

    one, two = (example(int64_list={"value": [5] * n}) for n in (1, 2))
    unpacked = b"\n\x0d\n\x0b\n\x01a\x12\x06\x1a\x04\x08\x01\x08\x02"
    records = [b"", one, two, one + two, two + one, unpacked, one[:-1], b"not one", example()]
    records += [example(int64_list={}), example(float_list={"value": [1]}), one + example()]
    features = [
        tf.io.FixedLenFeature([], tf.int64),
        tf.io.FixedLenFeature([2], tf.int64, [7, 8]),
        tf.io.FixedLenSequenceFeature([2], tf.int64, allow_missing=True),
        tf.io.VarLenFeature(tf.int64),
    ]
    parsers = [lambda text, f=f: tf.io.parse_example([text, text], {"a": f}) for f in features]
    yield from each_of(session, records, *parsers)


def serialised_tensors(session: Any) -> Seen:
    values = [np.float32(2), np.ones((2, 3), "f4"), np.ones((0, 2), "f4"), np.int32([1, -2])]
    protos = [*map(tf.make_tensor_proto, values), tf.make_tensor_proto([1.0, 2.0], shape=[2, 2])]
    protos += [tf.make_tensor_proto([b"a", b""]), tf.make_tensor_proto(-3)]
    yield from each_of(
        session,
        [each.SerializeToString() for each in protos] + [b"junk"],
        lambda text: tf.ensure_shape(tf.io.parse_tensor(text, tf.float32), [None, None]) + 1,
        *(lambda x, t=t: tf.io.parse_tensor(x, t) for t in (tf.float32, tf.int32, tf.string)),
    )


def images(session: Any) -> Seen:
    pixels = np.random.default_rng(2).integers(256, size=(21, 37, 3), dtype=np.uint8)
    with tf.Session(graph=tf.Graph()) as encoder:
        jpegs = encoder.run(
            [
                tf.io.encode_jpeg(pixels),
                tf.io.encode_jpeg(pixels, progressive=True, chroma_downsampling=False),
                tf.io.encode_jpeg(pixels[..., :1]),
            ]
        )
    depths = {0: (1, 4, 8, 16), 2: (8, 16), 3: (2, 8), 4: (8, 16), 6: (8, 16)}
    pngs = [png_of(kind, depth) for kind in depths for depth in depths[kind]]
    pngs += [png_of(kind, 8, has_clear_colour=True) for kind in (0, 2, 3)]
    yield from each_of(
        session,
        [*jpegs, *pngs, jpegs[0][:-200], jpegs[0][:50], pngs[0][:-20], b"", b"text"],
        *(lambda x, n=n: tf.io.decode_png(x, n) for n in (0, 1, 3, 4)),
        lambda x: tf.io.decode_png(x, 4, tf.uint16),
        lambda x: tf.io.decode_image(x, dtype=tf.uint16),
        lambda x: tf.io.decode_image(x, dtype=tf.float32),
    )
    yield from each_of(
        session,
        jpegs,
        lambda x: tf.io.decode_jpeg(x, ratio=2, dct_method="INTEGER_ACCURATE"),
        lambda x: tf.io.decode_jpeg(x, 3, fancy_upscaling=False),
        lambda x: tf.io.decode_and_crop_jpeg(x, [3, 19, 15, 11]),
        lambda x: tf.io.decode_and_crop_jpeg(x, [3, 19, 15, 19]),
        tf.image.extract_jpeg_shape,
    )


def written(name: str, contents: bytes) -> str:
    (FILES / name).write_bytes(contents)
    return str(FILES / name)


def files(session: Any) -> Seen:
    for name in (".hidden", "a1", "a2", "b[1]"):
        written(name, name.encode())
    patterns = [f"{FILES}/{each}".encode() for each in ("*", "a?", "[!b]1", r"b\[1]", "none")]
    yield from each_of(session, patterns, lambda x: tf.io.matching_files([x, x]))
    yield from each_of(session, [f"{FILES}/{x}".encode() for x in ("a1", "x", "")], tf.io.read_file)


def readers(session: Any) -> Seen:
    with tf.io.TFRecordWriter(path := scratch(".tfrecord")) as out:
        for size in (3, 0, 200_000, 5):
            out.write(b"r" * size)
    records = Path(path).read_bytes()
    text, counting = b"head\r\none\r\n\ntwo\nlast", bytes(range(23))
    cases = [
        (tf.TextLineReader(skip_header_lines=1), [text, b"", None, b"head\nx\n"]),
        (tf.TFRecordReader(), [records, b"", records[:-3]]),
        (tf.TFRecordReader(options=tf.io.TFRecordOptions("GZIP")), [gzip.compress(records)]),
        (tf.FixedLengthRecordReader(4, header_bytes=2, footer_bytes=3), [counting] * 2),
        (tf.FixedLengthRecordReader(4, hop_bytes=3, encoding="ZLIB"), [zlib.compress(counting)]),
        (tf.WholeFileReader(), [text, b""]),
        (tf.IdentityReader(), [text, None]),
    ]
    for number, (reader, contents) in enumerate(cases):
        names = [
            f"{FILES}/absent" if each is None else written(f"{number}-{i}", each)
            for i, each in enumerate(contents)
        ]
        queue = tf.FIFOQueue(9, tf.string, shapes=[] if number % 2 else None)
        read, state = reader.read(queue), [reader.num_records_produced(), queue.is_closed()]
        state.append(reader.num_work_units_completed())
        session.run(queue.enqueue_many([names]))
        session.run(queue.close())
        for turn in range(12):
            yield (number, turn), outcome(session, read)
            yield (number, turn, "state"), session.run(state)
    queue, reader = tf.FIFOQueue(9, tf.string), tf.TextLineReader()
    session.run(queue.enqueue_many([[written("lines", text)] * 3]))
    session.run(queue.close())
    read = reader.read_up_to(queue, 3)
    for turn, step in enumerate([read, read, read, reader.reset(), read, read, read]):
        yield ("up to", turn), outcome(session, step)


def queue_runners(session: Any) -> Seen:
    for n in (5, 3):
        written(f"rows-{n}", b"".join(b"%d 7\n" % i for i in range(n)))
    names = tf.identity(tf.train.match_filenames_once(f"{FILES}/rows-*"))
    key, line = tf.TextLineReader().read(tf.train.string_input_producer(names, 2, shuffle=False))
    numbers = tf.io.decode_csv(line, [[0], [0]], " ")
    size = tf.to_int64(numbers[0])
    sparse = tf.SparseTensor(tf.range(size)[:, None], tf.fill([size], key), [size])
    single = tf.train.batch([key, sparse], 3, allow_smaller_final_batch=True)
    again = tf.train.batch(single, 4, enqueue_many=True, allow_smaller_final_batch=True)
    session.run(tf.local_variables_initializer())
    coordinator = tf.train.Coordinator()
    threads = tf.train.start_queue_runners(session, coordinator)
    for turn in range(5):
        yield turn, outcome(session, again)
    coordinator.request_stop()
    coordinator.join(threads)


def staging_areas(session: Any) -> Seen:
    x, key = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.int64, [])
    area = StagingArea([tf.float32, tf.string], capacity=3, memory_limit=200)
    put, get = area.put([x, tf.constant("word")]), area.get()
    keyed = MapStagingArea([tf.float32, tf.int64], names=["x", "n"], ordered=True)
    whole, first, second = (
        keyed.put(key, item) for item in ({"x": x, "n": key}, {"x": x}, {"n": key + 1})
    )
    sizes = [area.size(), keyed.size(), keyed.incomplete_size()]
    part = keyed.get(key, ["n"])
    steps = [(put, 1), (put, 2), (put, 99), (area.peek(1), 0), (get, 0), (area.clear(), 0)]
    steps += [(whole, 7), (first, 3), (first, 3), (second, 3), (whole, 5), (keyed.peek(key), 5)]
    steps += [(part, 7), (part, 7), (keyed.get(), 0), (keyed.clear(), 0)]
    for turn, (step, n) in enumerate(steps):
        yield turn, outcome(session, step, {x: np.arange(n), key: n})
        yield (turn, "sizes"), session.run(sizes)
    with ThreadPoolExecutor() as pool:
        taken = pool.submit(lambda: [session.run(get) for _ in range(6)])
        for n in range(6):
            session.run(put, {x: np.arange(n)})
        yield "through a full area", taken.result(PATIENCE)


def seen_by(scenario: Any, target: str) -> list[tuple[Any, Any]]:
    with tf.Graph().as_default(), tf.Session(target) as session:
        return list(scenario(session))


def is_same(got: Any, wanted: Any) -> bool:
    got, wanted = tf.nest.flatten(got), tf.nest.flatten(wanted)
    return len(got) == len(wanted) and all(
        np.array_equal(a, b, equal_nan=np.asarray(a).dtype.kind == np.asarray(b).dtype.kind == "f")
        for a, b in zip(got, wanted, strict=True)
    )


def ranks_from_another_program(target: str) -> None:
    """The graph that takes has no enqueue, so only an item can tell its ranks."""

    def queue() -> Any:
        return tf.FIFOQueue(4, [tf.float32, tf.int32], shared_name="rollouts")

    with ThreadPoolExecutor() as pool:
        with tf.Graph().as_default():
            rows, number = queue().dequeue()
            taker, fetches = tf.Session(target), [tf.matmul(rows, tf.ones([2, 1])), number]
        taken = pool.submit(lambda: [taker.run(fetches) for _ in range(2)])
        with tf.Graph().as_default(), tf.Session(target) as giver:
            for item in ([tf.ones([1, 2]), 5], [tf.ones([2, 2]), 6], [tf.ones([2]), 7]):
                giver.run(queue().enqueue(item))
        assert is_same(taken.result(PATIENCE), [[np.full((1, 1), 2), 5], [np.full((2, 1), 2), 6]])
    try:
        sys.exit(f"an item of another rank gave {taker.run(fetches)}")
    except tf.errors.InvalidArgumentError as error:
        assert_mentions(error.message, "component 0 was expected to have rank 2")


TARGET = dtf.Server.create_local_server().target
SCENARIOS = [csv_edges, number_edges, example_edges, serialised_tensors, images, files]
SCENARIOS += [readers, queue_runners, staging_areas]
failures = 0
for scenario in SCENARIOS:
    if sys.argv[1:] and scenario.__name__ not in sys.argv:
        continue
    expected = seen_by(scenario, "")
    for (label, wanted), (_, got) in zip(expected, seen_by(scenario, TARGET), strict=True):
        if not is_same(got, wanted):
            print(f"{scenario.__name__} {label}: {repr(got)[:200]}, not {repr(wanted)[:200]}")
            failures += 1
ranks_from_another_program(TARGET)
sys.exit(failures > 0)
