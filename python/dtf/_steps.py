"""A shorter way for the steps that a tf.Session repeats on one of the script's own tasks.

For a small step, TensorFlow's client and gRPC take longer than the step does. So a step goes their
way once, which checks it and sends the graph, and after that over the task's private channel.
Whatever is out of the ordinary goes their way again, and so has TensorFlow's own errors.
"""

from __future__ import annotations

import contextlib
import functools
import os
import socket
import sys
from typing import Any, Callable

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.config_pb2 import CallableOptions
from tensorflow.python.client import session as sessions
from tensorflow.python.framework.errors_impl import exception_type_from_error_code
from tensorflow.python.ops.variables import Variable

from dtf import _channel

# The tag of RunOptions.alias in proto/dtf/tensorflow_master.proto.
_ALIAS_TAG = b"\xc1\x3e"
# As in lib/Compat/Script/StepServer.cpp.
_NOT_RUN = 255
_MAX_STEPS_KEPT = 1024


class _Task:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._idle_lines: list[socket.socket] = []

    def run(self, request: bytes) -> list[Any] | None:
        """None if nothing has run."""
        try:
            line = self._take_line()
        except OSError:
            return None
        try:
            line.sendall(request, socket.MSG_NOSIGNAL)
            answer = _channel.receive(line)
        except BaseException as error:
            self._finish(line)
            if isinstance(error, ConnectionError):
                raise tf.errors.UnavailableError(None, None, "the task has ended") from None
            raise
        self._idle_lines.append(line)
        code, message, fetches = _channel.decode(answer)
        if code not in (0, _NOT_RUN):
            raise exception_type_from_error_code(code)(None, None, message.decode(errors="replace"))
        return None if code else fetches

    def _take_line(self) -> socket.socket:
        try:
            return self._idle_lines.pop()
        except IndexError:
            return _channel.open_line(self._channel)

    @staticmethod
    def _finish(line: socket.socket) -> None:
        """As in TensorFlow, Ctrl-C reaches the script once the step is over. A second does not wait."""
        with line, contextlib.suppress(OSError):
            line.shutdown(socket.SHUT_WR)
            while line.recv(1 << 16):
                pass


_tasks: dict[bytes, _Task] = {}


def _flatten(fetches: Any, leaves: list[Any]) -> None:
    kind = type(fetches)
    if kind is dict or kind is list or isinstance(fetches, tuple):
        for each in fetches.values() if kind is dict else fetches:
            _flatten(each, leaves)
    else:
        leaves.append(sys.intern(fetches) if kind is str else fetches)


def _rebuild(fetches: Any, take: Callable[[], Any]) -> Any:
    kind = type(fetches)
    if kind is dict:
        return {key: _rebuild(each, take) for key, each in fetches.items()}
    if kind is not list and not isinstance(fetches, tuple):
        return take()
    items = [_rebuild(each, take) for each in fetches]
    return items if kind is list else tuple(items) if kind is tuple else kind(*items)


def _is_plain(given: Any) -> bool:
    """TensorFlow's last expansion is the one for anything else."""
    expanded = tuple(expansion[0] for expansion in sessions._REGISTERED_EXPANSIONS[:-1])
    plain = tf.Tensor, tf.Operation, Variable, str
    return isinstance(given, plain) and not isinstance(given, expanded)


class _Step:
    """What stays the same from one run of some feeds and fetches to the next."""

    def __init__(self, graph: Any, leaves: list[Any], keys: list[Any]) -> None:
        # The step is found by their ids, so it keeps them alive.
        self._given = leaves, keys
        self._text = b""
        self.is_plain = all(map(_is_plain, leaves + keys))
        if not self.is_plain:
            return
        wanted, fed = ([graph.as_graph_element(each) for each in part] for part in self._given)
        fetches = sorted({each.name for each in wanted if isinstance(each, tf.Tensor)})
        targets = sorted({each.name for each in wanted if isinstance(each, tf.Operation)})
        feeds = [each.name for each in fed]
        self.is_plain = bool(wanted) and len({*feeds, *fetches}) == len(feeds) + len(fetches)
        self._text = CallableOptions(feed=feeds, fetch=fetches, target=targets).SerializeToString()
        self._feeds = [
            (each.dtype.as_numpy_dtype, None if each.shape.ndims is None else each.shape.as_list())
            for each in fed
        ]
        # A target's result is a None, which comes after the fetches.
        places = {name: index for index, name in enumerate(fetches)}
        self.places = [places.get(each.name, -1) for each in wanted]

    def request(self, alias: int, values: Any) -> bytes | None:
        """None if a value does not fit its tensor."""
        arrays = []
        try:
            for value, (dtype, dims) in zip(values, self._feeds):
                array = np.asarray(value, dtype)
                if type(value) is int and array.item() != value:
                    return None
                if dims is not None:
                    if array.ndim != len(dims):
                        return None
                    for size, declared in zip(array.shape, dims):
                        if size != declared and declared is not None:
                            return None
                arrays.append(array)
            return _channel.encode(alias, self._text, arrays)
        except (TypeError, ValueError, OverflowError, NotImplementedError):
            return None


class _Shortcuts:
    """Those of one session."""

    def __init__(self) -> None:
        self.steps: dict[tuple[int, ...], _Step] = {}
        self.alias = int.from_bytes(os.urandom(8), "little") | 1
        self.is_announced = False

    def announce(self, session: Any) -> None:
        """TensorFlow's client keeps the session's handle to itself, so an empty step adds another."""
        api = sessions.tf_session
        options = api.TF_NewBufferFromString(_ALIAS_TAG + self.alias.to_bytes(8, "little"))
        try:
            session._call_tf_sessionrun(options, {}, [], [], None)
        finally:
            api.TF_DeleteBuffer(options)
        self.is_announced = True

    def remember(self, session: Any, key: tuple[int, ...], leaves: Any, keys: Any) -> None:
        # With a timeout, the client has a deadline of its own, in case the task itself hangs.
        if getattr(session._config, "operation_timeout_in_ms", 0):
            return
        if len(self.steps) >= _MAX_STEPS_KEPT:
            self.steps.clear()
        self.steps[key] = _Step(session.graph, leaves, keys)


@functools.lru_cache(maxsize=None)
def _wrap_sessions() -> None:
    original = sessions.BaseSession.run

    @functools.wraps(original)
    def run(
        self: Any,
        fetches: Any,
        feed_dict: Any = None,
        options: Any = None,
        run_metadata: Any = None,
    ) -> Any:
        task, feeds = _tasks.get(self._target), feed_dict or {}
        if not task or self._closed or type(feeds) is not dict or (options and options.ByteSize()):
            return original(self, fetches, feed_dict, options, run_metadata)
        known = vars(self).get("_dtf") or vars(self).setdefault("_dtf", _Shortcuts())
        leaves: list[Any] = []
        _flatten(fetches, leaves)
        keys = [sys.intern(each) if type(each) is str else each for each in feeds]
        key = (len(keys), *map(id, keys), *map(id, leaves))

        step = known.steps.get(key)
        request = step.request(known.alias, feeds.values()) if step and step.is_plain else None
        if request and not known.is_announced:
            known.announce(self)
        values = task.run(request) if request else None
        if step is None or values is None:
            results = original(self, fetches, feed_dict, options, run_metadata)
            if step is None:
                known.remember(self, key, leaves, keys)
            return results
        if run_metadata:
            run_metadata.Clear()
        values.append(None)
        return _rebuild(fetches, map(values.__getitem__, step.places).__next__)

    sessions.BaseSession.run = run
    # A child of `fork` would take its parent's answers.
    os.register_at_fork(after_in_child=_tasks.clear)


def shorten_steps(target: str, channel: socket.socket) -> None:
    """From now on, for the sessions that are opened on this task."""
    _wrap_sessions()
    _tasks[target.encode()] = _Task(channel)
