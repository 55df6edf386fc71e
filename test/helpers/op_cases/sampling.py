"""Seeded shuffles, categories and candidates. Each is drawn in a loop, to show its stream go on."""

import numpy as np
import tensorflow.compat.v1 as tf

from .drawing import ANY, INDICES, REALS, case

raw = tf.raw_ops


def seeds(d):
    return {"seed": d.int(1, 2**31 - 1), "seed2": d.int(0, 99)}


def third_draw(draw):
    first = draw()
    _, third = tf.while_loop(
        lambda turn, _: turn < 3,
        lambda turn, _: (turn + 1, after(turn, draw)),
        (0, first),
        (tf.TensorShape([]), [tf.TensorShape([None] * each.shape.rank) for each in first]),
        parallel_iterations=1,
    )
    return third


def after(turn, draw):
    with tf.control_dependencies([tf.identity(turn)]):
        return draw()


@case
def shuffles(d):
    x, seed = d.tensor([d.size(20), *d.shape(0, 1)], d.of(ANY)), seeds(d)
    return third_draw(lambda: [raw.RandomShuffle(value=x, **seed)])


@case
def categories(d):
    # TensorFlow's numbers depend on its threads once a draw is large enough to be divided.
    logits = d.random.choice([-np.inf, -2, 0, 0.5, 3, 300], [d.int(0, 4), d.int(1, 6)])
    settings = {
        "logits": d.fed(logits, d.of(*REALS, tf.float16)),
        "num_samples": d.setting(d.int(0, 5)),
        "output_dtype": d.of(INDICES),
        **seeds(d),
    }
    return third_draw(lambda: [raw.Multinomial(**settings)])


@case
def candidates(d):
    limit, width = d.of(16, 37, 1000), d.int(1, 3)
    classes = d.indices([d.size(), width], 9, tf.int64)
    given = {"true_classes": classes, "num_true": width}
    common = {**given, "num_sampled": d.int(1, 12), "unique": d.flag(), **seeds(d)}
    reserved, shards = d.int(0, 3), d.int(1, 2)
    fixed = {
        "unigrams": [float(d.int(1, 50)) for _ in range((limit - reserved) * shards)],
        "num_reserved_ids": reserved * shards,
        "num_shards": shards,
        "shard": shards - 1,
        "distortion": d.of(1, 0.75),
    }
    drawn = third_draw(
        lambda: [
            *raw.UniformCandidateSampler(range_max=limit**4, **common),
            *raw.LogUniformCandidateSampler(range_max=limit, **common),
            *raw.LearnedUnigramCandidateSampler(range_max=limit, **common),
            *raw.FixedUnigramCandidateSampler(range_max=limit, **common, **fixed),
        ]
    )
    return [
        # A float has slack if later runs differ, as these do. Its leading digits have none.
        *(tf.cast(each * 4099, tf.int64) if each.dtype.is_floating else each for each in drawn),
        *raw.AllCandidateSampler(**given, num_sampled=9, unique=True),
        *raw.ComputeAccidentalHits(**given, sampled_candidates=d.indices([d.size()], 9, tf.int64)),
    ]
