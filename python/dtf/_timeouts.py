"""Keeps the compiling of a step out of the timeout of a tf.Session.

TensorFlow's client makes a timeout the deadline of its call, which no server can move. So in the
first run of each step, the timeout travels in a form that only a dtf task reads as one. Later runs
have their deadline again, in case the task itself hangs.
"""

from __future__ import annotations

from typing import Any

# As in lib/Compat/GraphSession.cpp. The client sets no deadline for a negative timeout.
_DEFERRED = -(1 << 62)

_targets: set[bytes] = set()


def _wrap_sessions() -> None:
    import numpy as np
    from tensorflow.core.protobuf.config_pb2 import RunOptions
    from tensorflow.python.client import session as module

    api, original = module.tf_session, module.BaseSession._call_tf_sessionrun

    def name_of(output: Any) -> tuple[str, int]:
        return api.TF_OperationName(output.oper), output.index

    def run(session: Any, buffer: Any, feeds: Any, fetches: Any, targets: Any, notes: Any) -> Any:
        if session._target not in _targets:
            return original(session, buffer, feeds, fetches, targets, notes)
        options = RunOptions.FromString(api.TF_GetBuffer(buffer)) if buffer else None
        timeout = getattr(options, "timeout_in_ms", 0) or getattr(
            session._config, "operation_timeout_in_ms", 0
        )
        if not 0 < timeout < -_DEFERRED:
            return original(session, buffer, feeds, fetches, targets, notes)

        step = (
            frozenset((name_of(feed), np.ndim(value)) for feed, value in feeds.items()),
            tuple(map(name_of, fetches)),
            tuple(map(api.TF_OperationName, targets)),
        )
        compiled = vars(session).setdefault("_dtf_compiled_steps", set())
        if step in compiled:
            return original(session, buffer, feeds, fetches, targets, notes)
        options = options or RunOptions()
        options.timeout_in_ms = _DEFERRED - timeout
        buffer = api.TF_NewBufferFromString(options.SerializeToString())
        try:
            results = original(session, buffer, feeds, fetches, targets, notes)
        finally:
            api.TF_DeleteBuffer(buffer)
        compiled.add(step)
        return results

    module.BaseSession._call_tf_sessionrun = run


def defer_timeouts(target: str) -> None:
    """From now on, for the sessions that are opened on this task of dtf's."""
    if not _targets:
        _wrap_sessions()
    _targets.add(target.encode())
