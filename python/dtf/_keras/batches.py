"""Keras's kinds of data, as stacks of batches."""

from __future__ import annotations

import warnings
from typing import Any, Iterator, NamedTuple

import numpy as np
import tensorflow as tf
from keras.src.trainers import data_adapters

from dtf._keras.traces import array_of, components_of

# A stack is copied for dtf, and should still be in the cache when its steps read it.
_STACK_BYTES = 4 << 20
# No step runs while the first stack of an epoch is read.
_MOST_FROM_DATASET = 16


class Stack(NamedTuple):
    """Batches of one shape. Each array is one component, with the batches along its first axis."""

    arrays: list[Any]
    count: int  # type: ignore[assignment]


def _most_in_stack(batch_bytes: int) -> int:
    return max(_STACK_BYTES // max(batch_bytes, 1), 1)


def _spec_of(rows: Any) -> Any:
    dtype = tf.string if rows.dtype.kind in "SUTO" else rows.dtype
    return tf.TensorSpec([None, *rows.shape[1:]], dtype)


class _Arrays:
    def __init__(self, whole: Any, batch_size: int, shuffle: Any) -> None:
        self.specs = tf.nest.map_structure(lambda x: x if x is None else _spec_of(x), whole)
        self._arrays, self._batch_size, self._shuffle = components_of(whole), batch_size, shuffle
        self._most = _most_in_stack(sum(each[:batch_size].nbytes for each in self._arrays))
        self._order: Any = None
        self._next = 0

    def open(self, seed: list[int], skipped: int) -> None:
        self._next = skipped * self._batch_size
        if self._shuffle:
            self._order = np.random.default_rng(seed).permutation(len(self._arrays[0]))
        if self._shuffle == "batch":
            self._order = self._order[np.argsort(self._order // self._batch_size, kind="stable")]

    def take(self, most: int) -> Stack | None:
        left = len(self._arrays[0]) - self._next
        size = min(self._batch_size, left)
        if size <= 0:
            return None
        count = min(most, self._most, left // size)
        rows: Any = slice(self._next, self._next + count * size)
        self._next = rows.stop
        rows = self._order[rows] if self._shuffle else rows
        return Stack([x[rows].reshape(count, size, *x.shape[1:]) for x in self._arrays], count)


def _without(kind: type, structure: Any) -> Any:
    return tf.nest.map_structure(lambda x: None if isinstance(x, kind) else x, structure)


class _Dataset:
    """TensorFlow runs the pipeline, so that it may have any stage, and calls of Python."""

    def __init__(self, dataset: Any) -> None:
        # Keras puts an empty optional where a generator gives None.
        self.specs = _without(tf.OptionalSpec, dataset.element_spec)
        self._has_optionals = self.specs != dataset.element_spec
        self._dataset = dataset
        self._batches: Iterator[Any] = iter(())
        self._waiting: list[Any] | None = None

    def open(self, seed: list[int], skipped: int) -> None:
        self._batches = iter(self._dataset.skip(skipped) if skipped else self._dataset)
        self._waiting = None

    def _next(self) -> list[Any] | None:
        batch = next(self._batches, None)
        if batch is None:
            return None
        if self._has_optionals:
            batch = _without(tf.experimental.Optional, batch)
        return [array_of(each) for each in components_of(batch)]

    def take(self, most: int) -> Stack | None:
        batches: list[list[Any]] = []
        while len(batches) < min(most, _MOST_FROM_DATASET):
            batch, self._waiting = self._waiting or self._next(), None
            if batch is None:
                break
            if not batches:
                most = min(most, _most_in_stack(sum(each.nbytes for each in batch)))
            elif any(a.shape != b.shape for a, b in zip(batch, batches[0])):
                self._waiting = batch
                break
            batches.append(batch)
        return Stack([np.stack(each) for each in zip(*batches)], len(batches)) if batches else None


class Position(NamedTuple):
    """Where the batches are, in terms that a later process can go on from."""

    seed: int
    passes: int = 0
    batches: int = 0


class Batches:
    """An epoch is `steps` batches, or one pass over the data. It follows Keras's rules."""

    def __init__(
        self, steps: int | None, batch_size: int | None, shuffle: Any, **data: Any
    ) -> None:
        for name, count in ("steps", steps), ("batch_size", batch_size):
            if count is not None and count < 1 and (name, count) != ("steps", -1):
                raise ValueError(f"{name} must be positive, but is {count}")
        self._steps = None if steps == -1 else steps
        self._adapter = data_adapters.get_data_adapter(
            batch_size=batch_size, steps_per_epoch=self._steps, shuffle=shuffle, **data
        )
        self._per_pass: int | None = self._adapter.num_batches
        self._source = self._source_for(data, shuffle)
        self.specs = self._source.specs
        # Whether a stack is more than a view of the arrays.
        self.is_slow = bool(shuffle) or isinstance(self._source, _Dataset)
        self.position = Position(int(np.random.randint(2**31)) if shuffle else 0)
        self._is_open = False

    def _source_for(self, data: dict[str, Any], shuffle: Any) -> _Arrays | _Dataset:
        if isinstance(self._adapter, data_adapters.ArrayDataAdapter):
            rows = next(x for x in tf.nest.flatten(data["x"]) if x is not None).shape[0]
            if rows == 0:
                raise ValueError("the data has no rows")
            adapter = data_adapters.get_data_adapter(batch_size=rows, **data)
            is_composite = any(
                isinstance(x, (tf.SparseTensor, tf.RaggedTensor)) or hasattr(x, "tocoo")
                for x in tf.nest.flatten(data)
            )
            if not is_composite:
                return _Arrays(
                    next(adapter.get_numpy_iterator()), self._adapter.batch_size, shuffle
                )
        return _Dataset(self._adapter.get_tf_dataset())

    @property
    def per_epoch(self) -> int | None:
        return self._steps or self._per_pass

    def rewind(self) -> None:
        self._adapter.on_epoch_end()
        self._is_open = False
        self.position = self.position._replace(batches=0)

    def begin_epoch(self) -> None:
        self._adapter.on_epoch_begin()
        if not self._is_open:
            self._source.open([self.position.seed, self.position.passes], self.position.batches)
            self._is_open = True

    def take(self, most: int) -> Stack | None:
        """It may run ahead, on another thread."""
        return self._source.take(most)

    def advance(self, count: int) -> None:
        self.position = self.position._replace(batches=self.position.batches + count)

    def end_epoch(self, has_run_out: bool) -> None:
        if has_run_out and self._steps:
            warnings.warn(
                "The input ran out before the epoch's steps were done. "
                "A dataset may need `.repeat()`.",
                stacklevel=2,
            )
        if has_run_out:
            self._per_pass = self.position.batches or self._per_pass
        if has_run_out or not self._steps or self.position.batches == self._per_pass:
            self.position = Position(self.position.seed, self.position.passes + 1)
            self._is_open = False
        self._adapter.on_epoch_end()
