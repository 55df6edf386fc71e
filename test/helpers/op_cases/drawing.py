"""What a case draws its shapes, attributes and inputs from."""

import numpy as np
import tensorflow.compat.v1 as tf

CASES = {}
REALS = [tf.float32, tf.float32, tf.float64]
FLOATS = [*REALS, tf.float16, tf.bfloat16]
INDICES = [tf.int32, tf.int64]
INTEGERS = [*INDICES, tf.int8, tf.int16, tf.uint8, tf.uint16, tf.uint32, tf.uint64]
NUMBERS = [*FLOATS, *INDICES, tf.int16, tf.uint8]
ANY = [*REALS, tf.float16, *INDICES, tf.uint8, tf.bool, tf.string]
NUDGES = {tf.float64: 2**-44, tf.float32: 2**-17, tf.float16: 2**-8, tf.bfloat16: 2**-6}


def case(function):
    """A case returns tensors. In place of one, it may give a pair whose second is the oracle."""
    CASES[function.__name__] = function
    return function


class Draw:
    def __init__(self, random):
        self.random = random
        self.feeds = {}
        self.sources = []
        # The floats that were drawn from a range, where no exact value is the point.
        self.inexact = []
        self.is_rough = False

    def int(self, least, most):
        return int(self.random.integers(least, most + 1))

    def flag(self):
        return bool(self.int(0, 1))

    def of(self, *choices):
        choices = choices[0] if len(choices) == 1 else choices
        return choices[self.int(0, len(choices) - 1)]

    def size(self, most=5, empty=True):
        """Mostly small, but now and then empty, or longer than a vector."""
        kind = self.int(0, 15)
        return 0 if kind == 0 and empty else self.int(1, most * (4 if kind < 3 else 1))

    def shape(self, least=0, most=3, empty=True):
        return [self.size(empty=empty) for _ in range(self.int(least, most))]

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def axes(self, rank):
        chosen = self.random.permutation(rank)[: self.int(0, rank)]
        return [int(axis) - rank * self.flag() for axis in chosen]

    def broadcastable(self, shape):
        return [self.of(size, size, 1) for size in shape[self.int(0, len(shape)) :]]

    def fed(self, value, dtype=None, is_open=True):
        """A placeholder for the value, with some dimensions left open."""
        value = np.asarray(value, dtype and dtype.as_numpy_dtype)
        shape = [None if is_open and self.int(0, 2) == 0 else size for size in value.shape]
        placeholder = tf.placeholder(dtype or value.dtype, shape)
        self.feeds[placeholder] = value
        self.is_rough |= dtype in (tf.float16, tf.bfloat16)
        if dtype in REALS:
            self.sources.append(placeholder)
        return placeholder

    def setting(self, value, dtype=tf.int32):
        """Sizes or axes, as a constant or as data."""
        return self.fed(value, dtype, is_open=False) if self.flag() else tf.constant(value, dtype)

    def tensor(self, shape, dtype=tf.float32, low=-2, high=2, is_open=True):
        if dtype == tf.string:
            value = self.random.choice(np.array([b"", b"a", b"bc", b"\xff d"], object), shape)
        elif dtype.is_floating:
            value = self.random.uniform(low, high, shape)
        elif dtype == tf.bool:
            value = self.random.integers(0, 2, shape)
        else:
            value = self.random.integers(
                max(low, 0) if dtype.is_unsigned else low * 3, high * 3 + 1, shape
            )
        placeholder = self.fed(value, dtype, is_open)
        if dtype.is_floating:
            self.inexact.append(placeholder)
        return placeholder

    def nudged_feeds(self):
        """The feeds, with each inexact element a few roundings up or down."""
        feeds = dict(self.feeds)
        for placeholder in self.inexact:
            value, most = feeds[placeholder], NUDGES[placeholder.dtype]
            factors = 1 + self.random.uniform(-most, most, value.shape)
            feeds[placeholder] = np.asarray(value.astype(float) * factors).astype(value.dtype)
        return feeds

    def indices(self, shape, limit, dtype=None, least=0):
        return self.fed(self.random.integers(least, limit, shape), dtype or self.of(INDICES))

    def gradients(self, y, sources=None):
        """`y`, and where it is real its gradients."""
        sources = sources or self.sources
        if y.dtype not in REALS or not sources:
            return [y]
        found = tf.gradients(y, sources, tf.stop_gradient(y) + 1)
        return [y, *(tf.convert_to_tensor(each) for each in found if each is not None)]

    def outputs_of(self, function):
        outputs = function(self)
        pairs = [
            each if isinstance(each, tuple) else (each, each)
            for each in (outputs if isinstance(outputs, list) else [outputs])
        ]
        return [
            (tf.identity(tensor, "rough" if self.is_rough else "result"), oracle)
            for tensor, oracle in pairs
        ]
