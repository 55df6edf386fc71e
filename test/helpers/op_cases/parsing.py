"""Examples, CSV, numbers and raw bytes."""

from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from .drawing import Draw, case

KINDS = {tf.float32: "float_list", tf.int64: "int64_list", tf.string: "bytes_list"}
# A field that no parser knows. It keeps a record from ending in NUL, which NumPy would drop.
UNKNOWN_FIELD = b"\x78\x01"


def values_of(d: Draw, dtype: Any, count: int) -> list[Any]:
    if dtype == tf.string:
        return [d.of(b"", b"a", b"\xff" * 20, b"x" * 200) for _ in range(count)]
    if dtype == tf.int64:
        return [d.of(0, 1, -1, 300, 2**40, -(2**63)) for _ in range(count)]
    return list(d.random.normal(size=count))


def fill(d: Draw, feature: Any, dtype: Any, count: int) -> None:
    getattr(feature, KINDS[dtype]).value.extend(values_of(d, dtype, count))


def draw_features(d: Draw, messages: list[Any], forms: list[str]) -> dict[str, Any]:
    """Puts a feature of each form into the messages, and returns how to parse them."""
    spec = {}
    for form in forms:
        dtype, shape = d.of(list(KINDS)), d.shape(0, 2, empty=False)
        size = int(np.prod(shape))
        default = np.reshape(np.array(values_of(d, dtype, size), dtype.as_numpy_dtype), shape)
        spec[form] = {
            "required": tf.io.FixedLenFeature(shape, dtype),
            "optional": tf.io.FixedLenFeature(shape, dtype, default),
            "padded": tf.io.FixedLenSequenceFeature(shape, dtype, True, default.flat[0]),
            "sparse": tf.io.VarLenFeature(dtype),
            "ragged": tf.io.RaggedFeature(dtype, row_splits_dtype=d.of(tf.int32, tf.int64)),
            "unused": None,
        }[form]
        for message in messages:
            counts = {"required": size, "optional": size, "padded": size * d.int(0, 3)}
            if form == "required" or d.int(0, 2):
                fill(d, message.feature[form], dtype, counts.get(form, d.int(0, 4)))
    return {key: each for key, each in spec.items() if each is not None}


def draw_lists(d: Draw, messages: list[Any], forms: list[str]) -> dict[str, Any]:
    spec = {}
    for form in forms:
        dtype, shape = d.of(list(KINDS)), d.shape(0, 2, empty=False)
        spec[form] = {
            "required": tf.io.FixedLenSequenceFeature(shape, dtype),
            "optional": tf.io.FixedLenSequenceFeature(shape, dtype, allow_missing=True),
            "sparse": tf.io.VarLenFeature(dtype),
            "ragged": tf.io.RaggedFeature(dtype),
        }[form]
        for message in messages:
            if form == "required" or d.int(0, 2):
                rows = message.feature_list[form].feature
                for _ in range(d.int(0, 3)):
                    is_dense = form in ("required", "optional")
                    fill(d, rows.add(), dtype, int(np.prod(shape)) if is_dense else d.int(0, 3))
    return spec


def records_of(d: Draw, messages: list[Any]) -> Any:
    serialised = [each.SerializeToString(deterministic=True) + UNKNOWN_FIELD for each in messages]
    return d.fed(serialised, tf.string)


def tensors_in(parsed: Any) -> list[Any]:
    return tf.nest.flatten(parsed, expand_composites=True)


@case
def examples(d: Draw) -> list[Any]:
    messages = [tf.train.Example() for _ in range(d.size(empty=False))]
    forms = ["required", "optional", "padded", "sparse", "ragged", "unused"]
    spec = draw_features(d, [each.features for each in messages], forms)
    records = records_of(d, messages)
    dense = spec["required"]
    layout = {
        "dense_keys": ["required"],
        "dense_defaults": [tf.constant([], dense.dtype)],
        "dense_shapes": [dense.shape],
        "sparse_keys": ["sparse"],
        "sparse_types": [spec["sparse"].dtype],
    }
    return tensors_in(
        [
            tf.io.parse_example(records, spec),
            tf.io.parse_example(records[:0], spec),
            tf.io.parse_single_example(records[0], spec),
            tf.raw_ops.ParseExample(serialized=records, names=[], **layout),
            tf.raw_ops.ParseSingleExample(serialized=records[0], num_sparse=1, **layout),
        ]
    )


@case
def sequence_examples(d: Draw) -> list[Any]:
    messages = [tf.train.SequenceExample() for _ in range(d.size(empty=False))]
    context = draw_features(
        d, [each.context for each in messages], ["required", "sparse", "ragged"]
    )
    forms = ["required", "optional", "sparse", "ragged"]
    lists = draw_lists(d, [each.feature_lists for each in messages], forms)
    records = records_of(d, messages)
    layout = {
        "feature_list_dense_missing_assumed_empty": ["optional"],
        "context_sparse_keys": ["sparse"],
        "context_sparse_types": [context["sparse"].dtype],
        "context_dense_keys": ["required"],
        "context_dense_defaults": [tf.constant([], context["required"].dtype)],
        "context_dense_shapes": [context["required"].shape],
        "feature_list_sparse_keys": ["sparse"],
        "feature_list_sparse_types": [lists["sparse"].dtype],
        "feature_list_dense_keys": ["optional"],
        "feature_list_dense_types": [lists["optional"].dtype],
        "feature_list_dense_shapes": [lists["optional"].shape],
    }
    counts = ["Ncontext_sparse", "Ncontext_dense", "Nfeature_list_sparse", "Nfeature_list_dense"]
    return tensors_in(
        [
            tf.io.parse_sequence_example(records, context, lists),
            tf.io.parse_single_sequence_example(records[0], context, lists),
            tf.raw_ops.ParseSequenceExample(
                serialized=records, debug_name=[], **layout, **dict.fromkeys(counts, 1)
            ),
            tf.raw_ops.ParseSingleSequenceExample(serialized=records[0], debug_name="", **layout),
        ]
    )


@case
def csv_rows(d: Draw) -> list[Any]:
    delimiter, shape = d.of(",", ";", "\t"), d.shape(0, 2)
    texts = {
        np.int32(7): ["", "-12", " 3", '"4"', "NA"],
        np.int64(8): ["", "9000000000", "NA"],
        np.float32(0.5): ["", "1e-3", "-inf", "2.5 "],
        np.float64(1.5): ["0.1", "NA"],
        "none": ["", "a b", '""', f'"say ""so""{delimiter}\nplease"'],
    }
    defaults = [d.of(list(texts)) for _ in range(d.int(2, 6))]
    rows = [
        delimiter.join(d.of(texts[each]) for each in defaults) for _ in range(int(np.prod(shape)))
    ]
    columns = d.of(None, [0], list(range(1, len(defaults))))
    return tf.io.decode_csv(
        d.fed(np.reshape(np.array([row.encode() for row in rows], object), shape), tf.string),
        [np.array([defaults[column]]) for column in columns or range(len(defaults))],
        delimiter,
        na_value="NA",
        select_cols=columns,
    )


@case
def raw_bytes(d: Draw) -> list[Any]:
    dtype, shape = d.of(tf.uint8, tf.int8, tf.int16, tf.uint16, tf.int32, tf.int64), d.shape(0, 2)

    def strings(length: Any) -> Any:
        rows = [bytes(d.int(1, 255) for _ in range(length())) for _ in range(int(np.prod(shape)))]
        return d.fed(np.reshape(np.array(rows, object), shape), tf.string)

    length, is_little = dtype.size * d.int(1, 4), d.flag()
    return [
        tf.io.decode_raw(strings(lambda: length), dtype, little_endian=is_little),
        tf.raw_ops.DecodePaddedRaw(
            input_bytes=strings(lambda: d.int(0, 2 * length)),
            fixed_length=d.setting(length),
            out_type=dtype,
            little_endian=is_little,
        ),
    ]
