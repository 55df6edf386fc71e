"""Runs the functions of tf.py_func and its kin when the script's task asks for them."""

from __future__ import annotations

import contextlib
import functools
import socket
import threading
import traceback
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.eager import context
from tensorflow.python.ops import script_ops

from dtf import _channel

# lib/Import/TensorFlow/FeedTypes.cpp reads it.
_SHAPES_ATTRIBUTE = "_dtf_set_shapes"

_CODES = [
    ((ValueError, TypeError), tf.errors.INVALID_ARGUMENT),
    (StopIteration, tf.errors.OUT_OF_RANGE),
    (MemoryError, tf.errors.RESOURCE_EXHAUSTED),
    (NotImplementedError, tf.errors.UNIMPLEMENTED),
    (BaseException, tf.errors.UNKNOWN),
]


def _call(token: str, arguments: list[Any]) -> list[Any]:
    """Goes through TensorFlow's own registry, which also turns what comes back into arrays."""
    registry = script_ops._py_funcs
    function = registry._funcs.get(token)
    if function is None:
        raise ValueError(
            f"the script of this task has no function '{token}'; "
            "place the op on the task of the script that has made it"
        )
    if not isinstance(function, script_ops.EagerFunc):
        results = registry(token, None, arguments)
        if isinstance(results, list):
            return results
        return [] if results.shape == () and results[()] is None else [results]
    with context.eager_mode():
        results = registry(token, None, [tf.constant(each) for each in arguments])
        tensors = [] if results is None else results if isinstance(results, list) else [results]
        return [registry._convert(each.numpy()) for each in tensors]


def _answer(request: bytes) -> bytes:
    try:
        _, token, arguments = _channel.decode(request)
        return _channel.encode(0, b"", _call(token.decode(), arguments))
    except BaseException as error:
        code = next(code for kinds, code in _CODES if isinstance(error, kinds))  # type: ignore[arg-type]
        text = f"{type(error).__name__}: {error}\n{traceback.format_exc()}"
        return _channel.encode(code, text.encode(errors="replace"), [])


def _serve(line: socket.socket) -> None:
    with line, contextlib.suppress(OSError):
        while True:
            line.sendall(_answer(_channel.receive(line)), socket.MSG_NOSIGNAL)


def _accept(channel: socket.socket) -> None:
    with contextlib.suppress(OSError):
        for line in iter(lambda: _channel.accept_line(channel), None):
            threading.Thread(target=_serve, args=[line], name="dtf py_func", daemon=True).start()


def serve_callbacks(channel: socket.socket) -> None:
    """On other threads, for as long as the task lives."""
    threading.Thread(target=_accept, args=[channel], name="dtf py_funcs", daemon=True).start()


@functools.lru_cache(maxsize=None)
def record_set_shapes() -> None:
    """A graph does not say what `set_shape` has told of a function's results, so this notes it.

    Only a script that has made a Python op is touched, and TensorFlow ignores the note.
    """
    original = tf.Tensor.set_shape

    @functools.wraps(original)
    def set_shape(self: Any, shape: Any) -> None:
        was_unknown = script_ops._py_funcs._unique_id > 0 and self.shape.ndims is None
        original(self, shape)
        if was_unknown and self.shape.ndims is not None:
            shapes = [output.shape.as_proto() for output in self.op.outputs]
            self.op._set_attr(_SHAPES_ATTRIBUTE, tf.AttrValue(list={"shape": shapes}))

    tf.Tensor.set_shape = set_shape
