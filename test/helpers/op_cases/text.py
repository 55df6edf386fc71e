"""Strings, hashes, crosses and buckets."""

import numpy as np
import tensorflow.compat.v1 as tf

from .drawing import INDICES, REALS, case

raw = tf.raw_ops
PLAIN = ["a", "b", "Z", "7", "ab", " ", " ", ",", ",", ".", "\t", "\n", "the quick Fox"]
WIDE = [*PLAIN, *"éÉßẞİıΣΣσǅŉﬁᾳΐ日😀", "\u0301", "'"]
BROKEN = [b"\xff", b"\x80", b"\xc3", b"\xe2\x82", b"\xed\xa0\x80", b"\xf0\x9f\x98", b"\xc0\xaf"]


def texts(d, shape, is_broken=False, least=0, most=8):
    parts = [each.encode() for each in d.of(PLAIN, WIDE, WIDE)] + BROKEN * is_broken
    values = [b"".join(d.of(parts) for _ in range(d.int(least, most))) for _ in np.ndindex(*shape)]
    return d.fed(np.array(values, object).reshape(shape), tf.string)


@case
def string_edits(d):
    x = texts(d, d.shape(), is_broken=d.flag())
    return [
        tf.strings.strip(x),
        *(op(x, each) for op in (tf.strings.lower, tf.strings.upper) for each in ("", "utf-8")),
        *(tf.strings.length(x, unit=unit) for unit in ("BYTE", "UTF8_CHAR")),
    ]


@case
def substrings(d):
    shape, dtype = d.shape(0, 2, empty=False), d.of(INDICES)
    x, bounds = texts(d, shape, least=3), d.of([], shape, d.broadcastable(shape))
    start, length = (d.fed(d.random.integers(-3, most, bounds), dtype, False) for most in (4, 9))
    return [
        tf.strings.substr(x, start, length),
        tf.strings.substr(x, start, abs(length), unit="UTF8_CHAR"),
    ]


@case
def regular_expressions(d):
    x = texts(d, d.shape(), is_broken=d.flag(), most=4)
    pattern = d.of(r"(\w*)\s*", "(a|b)*.*", r"(\PL)", "(?i)(z|é).*", "()", "^(.)|,$")
    rewrite = d.of("", "-", r"<\1\0>", r"\\")
    if d.flag():
        pattern, rewrite = (d.fed(each.encode(), tf.string) for each in (pattern, rewrite))
    return [
        tf.strings.regex_full_match(x, pattern),
        tf.strings.regex_replace(x, pattern, rewrite, replace_global=d.flag()),
    ]


@case
def string_splits(d):
    x = texts(d, [d.size(8)])
    separators = ["", "", " ", ",", ", ", "ab"]
    return [
        *raw.StringSplit(input=x, delimiter=d.of(separators), skip_empty=d.flag()),
        *raw.StringSplitV2(input=x, sep=d.of(separators), maxsplit=d.of(-1, -1, 0, 1, 2)),
    ]


@case
def string_joins(d):
    shape, separator = d.shape(), d.of("", "-", ", ")
    x, count = texts(d, shape, most=2), d.int(1, 4)
    ids = d.indices(rows := d.shape(1, 2, empty=False), count)
    return [
        raw.ReduceJoin(
            inputs=x,
            reduction_indices=tf.constant(d.axes(len(shape)), tf.int32),
            keep_dims=d.flag(),
            separator=separator,
        ),
        raw.UnsortedSegmentJoin(
            inputs=texts(d, rows + d.shape(0, 1, empty=False), most=2),
            segment_ids=ids,
            num_segments=d.setting(count),
            separator=separator,
        ),
    ]


@case
def ngrams(d):
    splits = np.cumsum([0, *(d.int(0, 5) for _ in range(d.size()))])
    return list(
        raw.StringNGrams(
            data=texts(d, [splits[-1]], most=2),
            data_splits=d.fed(splits, d.of(INDICES)),
            separator=d.of("", "|"),
            ngram_widths=[d.int(1, 5) for _ in range(d.int(1, 3))],
            left_pad=d.of("", "<"),
            right_pad=d.of("", ">>"),
            pad_width=d.int(-1, 2),
            preserve_short_sequences=d.flag(),
        )
    )


@case
def code_points(d):
    errors = d.of("replace", "ignore", "strict")
    settings = {"errors": errors, "replacement_char": d.of(0xFFFD, ord("?"))}
    x = texts(d, d.shape(), is_broken=errors != "strict")
    splits, points, starts = raw.UnicodeDecodeWithOffsets(
        input=x, input_encoding="UTF-8", replace_control_characters=d.flag(), **settings
    )
    if errors != "strict":
        points = tf.where(tf.equal(points, ord("a")), points * d.of(-1, 570, 99999), points)
    encoded = raw.UnicodeEncode(
        input_values=points, input_splits=splits, output_encoding="UTF-8", **settings
    )
    return [splits, points, starts, encoded]


@case
def hashes(d):
    # TensorFlow leaves the fingerprint of a row without strings uninitialised.
    x = texts(d, [d.size(), *d.shape(0, 2, empty=False)], True, most=d.of(3, 60))
    buckets = d.of(7, 1000, 2**63 - 1)
    numbers = d.tensor(d.shape(1), d.of(tf.int64, tf.uint8, tf.int32))
    return [
        tf.strings.to_hash_bucket(x, buckets),
        tf.strings.to_hash_bucket_fast(x, buckets),
        tf.strings.to_hash_bucket_strong(x, buckets, [d.int(-(2**62), 2**62), d.int(0, 9)]),
        tf.fingerprint(x),
        tf.fingerprint(numbers),
    ]


@case
def crosses(d):
    rows = d.size()

    def features(shape, is_text):
        return texts(d, shape, most=2) if is_text else d.indices(shape, 2**40, tf.int64, -(2**40))

    def columns(dense_is_text):
        masks = [d.random.random([rows, 3]) < 0.6 for _ in range(d.int(0, 2))]
        return {
            "indices": [d.fed(np.argwhere(mask), tf.int64) for mask in masks],
            "values": [features([mask.sum()], d.flag()) for mask in masks],
            "shapes": [d.setting(mask.shape, tf.int64) for mask in masks],
            "dense_inputs": [
                features([rows, d.of(0, 1, 1, 2, 2, 3)], dense_is_text or d.flag())
                for _ in range(d.int(0 if masks else 1, 2))
            ],
        }

    buckets, is_hashed = d.of(0, 100), d.flag()
    return [
        *raw.SparseCross(
            **(shared := columns(False)),
            hashed_output=is_hashed,
            num_buckets=buckets,
            hash_key=d.of(0xDECAFCAFFE, -3, 0),
            out_type=tf.int64 if is_hashed else tf.string,
            internal_type=tf.int64,
        ),
        *raw.SparseCrossV2(**shared, sep=d.of("", "+")),
        *raw.SparseCrossHashed(**shared, num_buckets=buckets, strong_hash=False, salt=[1, 2]),
        # TensorFlow's strong hash of a dense integer reads at the address that the integer names.
        *raw.SparseCrossHashed(
            **columns(True), num_buckets=buckets, strong_hash=True, salt=[d.int(0, 2**62), 5]
        ),
    ]


@case
def buckets(d):
    dtype = d.of(*REALS, *INDICES)
    values = [-3, 0, 1, 2, 7] + [0.1, np.nan, np.inf] * dtype.is_floating
    boundaries = sorted(d.of(-1, 0, 0.1, 1, 1, 2.5) for _ in range(d.int(0, 6)))
    rows = d.size(empty=False)
    sorted_rows = d.fed(np.sort(d.random.integers(-3, 8, [rows, d.size(empty=False)])), dtype)
    wanted = d.fed(d.random.choice(values, [rows, d.size()]), dtype)
    return [
        raw.Bucketize(
            input=d.fed(d.random.choice(values, d.shape()), dtype), boundaries=boundaries
        ),
        tf.searchsorted(sorted_rows, wanted, d.of("left", "right"), d.of(INDICES)),
    ]
