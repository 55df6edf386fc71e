"""Stateless random numbers."""

import tensorflow.compat.v1 as tf

from .drawing import FLOATS, INDICES, case

raw = tf.raw_ops


def seeds(d):
    dtype = d.of(INDICES)
    return d.setting([d.int(dtype.min, dtype.max - 1), d.int(-9, 9)], dtype)


@case
def stateless_floats(d):
    shape, dtype = d.setting(d.shape(1)), d.of(FLOATS)
    d.is_rough |= dtype.size == 2
    stems = "RandomUniform", "RandomNormal", "TruncatedNormal"
    key, counter = raw.StatelessRandomGetKeyCounter(seed=seeds(d))
    second = {"key": key, "counter": counter, "alg": d.of(1, 3, raw.StatelessRandomGetAlg())}
    return [
        *(getattr(raw, f"Stateless{x}")(shape=shape, seed=seeds(d), dtype=dtype) for x in stems),
        *(getattr(raw, f"Stateless{x}V2")(shape=shape, dtype=dtype, **second) for x in stems),
    ]


@case
def stateless_integers(d):
    shape, dtype, low = d.setting(d.shape(1)), d.of(INDICES), d.int(-9, 9)
    bounds = {"minval": d.setting(low, dtype), "maxval": d.setting(low + d.int(1, 999), dtype)}
    whole = d.of(*INDICES, tf.uint32, tf.uint64)
    logits = d.tensor([d.size(3, False), d.size(5, False)])
    return [
        tf.random.stateless_uniform(shape, seeds(d), dtype=dtype, **bounds),
        raw.StatelessRandomUniformInt(shape=shape, seed=seeds(d), **bounds),
        tf.random.stateless_uniform(shape, seeds(d), None, None, whole),
        raw.StatelessRandomUniformFullInt(shape=shape, seed=seeds(d), dtype=whole),
        tf.random.stateless_categorical(logits, d.int(1, 6), seeds(d)),
        tf.random.experimental.stateless_fold_in(seeds(d), 3),
    ]


@case
def generator(d):
    state = tf.Variable(tf.zeros([3], tf.int64), use_resource=True)
    with tf.control_dependencies([state.assign([d.of(-100, 5, 2**40), d.int(0, 9), 7])]):
        before = raw.RngReadAndSkip(resource=state.handle, alg=1, delta=d.int(0, 9))
    with tf.control_dependencies([before]):
        return [before, state.read_value()]
