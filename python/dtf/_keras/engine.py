"""Compiles traced steps for the shapes that they meet, and runs them."""

from __future__ import annotations

import contextlib
import logging
import signal
import threading
from typing import Any, Iterator, Mapping, Sequence, Tuple

from dtf._keras import tasks
from dtf._keras.captures import Names
from dtf._keras.mirror import Mirror
from dtf._keras.traces import TARGET, Trace
from dtf._library import Error, Handle
from dtf.compiler import Diagnostic
from dtf.runtime import Entry

Shapes = Tuple[Tuple[Any, ...], ...]

# Code for exact shapes is faster. After so many of them, one program serves all the others.
_MOST_EXACT = 4
_UNIMPLEMENTED = 12
# The compiler's options that say what to compile, or what to give back.
_NOT_FOR_USERS = {
    "entry", "feed", "optional_feed", "fetch", "target", "initializer", "one_run", "with_init",
    "supervised", "extensible", "sync_replicas", "task", "batch_axis", "steps_in_flight", "explain",
    "explain_node", "plan", "weights_file", "reference_weights",
}  # fmt: skip


def check_options(caller: str, options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if name in _NOT_FOR_USERS:
            raise TypeError(f"{caller} does not take '{name}'")
        try:
            if name not in tasks.OPTIONS and name not in ("place", "timeout", "cache"):
                Handle("compiler", "compilation").configure({name: value})
        except Error as error:
            raise TypeError(f"{caller} does not take {name}={value!r}: {error}") from None


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds back the first Ctrl-C, which would leave half a step behind."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield
        return
    held: list[Any] = []

    def hold(*arguments: Any) -> None:
        held.append(arguments)
        signal.signal(signal.SIGINT, before)

    signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
    for arguments in held:
        before(*arguments)


def _log(said: Diagnostic) -> None:
    if said.severity != "error":
        level = logging.WARNING if said.severity == "warning" else logging.INFO
        logging.getLogger("dtf").log(level, "%s", said.message)


class Engine:
    """Closing it gives TensorFlow's variables their latest values."""

    def __init__(self, names: Names, options: Mapping[str, Any]) -> None:
        self._options = {name: value for name, value in options.items() if value is not None}
        self._timeout = self._options.pop("timeout", None)
        self._tasks = tasks.Tasks(self._options)
        self._mirror = Mirror(self._tasks, names)
        self._entries: dict[Trace, dict[Any, Entry]] = {}

    def check(self, trace: Trace) -> None:
        """Fails now if the step has ops that dtf lacks. Other faults may depend on its shapes."""
        if any(spec.shape.rank is None for spec in trace.specs) or trace.bundles:
            return
        graph = trace.graph_for([spec.shape for spec in trace.specs], self._tasks.caller)
        try:
            self._tasks.session.compile(graph, fetch=trace.fetches, target=TARGET, cpu="none",
                                        allow_soft_placement=True, cache=self._options.get("cache", True))  # fmt: skip
        except Error as error:
            if error.code == _UNIMPLEMENTED:
                raise

    def load(self, trace: Trace, shapes: Shapes) -> Entry:
        loaded = self._entries.setdefault(trace, {})
        pieces = self._pieces_for(shapes)
        rows = next((shape[0] for shape in shapes if shape), None)
        batched = [name for name, shape in zip(trace.feeds, shapes) if shape[:1] == (rows,)]
        if (shapes, *pieces.items()) not in loaded and len(loaded) >= _MOST_EXACT:
            shapes = tuple(
                tuple(spec.shape if spec.shape.rank is not None else [None] * len(shape))
                for spec, shape in zip(trace.specs, shapes)
            )
        key = (shapes, *pieces.items())
        if key not in loaded:
            options = {k: v for k, v in self._options.items() if k not in tasks.OPTIONS}
            if "replicas" in pieces:
                options = {"replica_setter": "balanced", "batch_statistics": "shared", **options}
                options.update(pieces, batch_axis=batched)
            loaded[key] = self._tasks.session.load(self._compile(trace, shapes, options))
        return loaded[key]

    def _pieces_for(self, shapes: Shapes) -> dict[str, Any]:
        """Each piece of a batch needs a row."""
        replicas, parts = (
            int(self._options.get("replicas", 1)),
            self._options.get("micro_batches", 1),
        )
        if replicas == 1 and parts == 1:
            return {}
        rows = max(next((shape[0] for shape in shapes if shape), 1), 1)
        replicas = min(replicas, rows)
        most = rows // replicas
        return {
            "replicas": replicas,
            "micro_batches": parts if parts == "auto" else min(parts, most),
        }

    def _compile(self, trace: Trace, shapes: Shapes, options: dict[str, Any]) -> bytes:
        session = self._tasks.session
        if options.get("auto_place"):
            homes = self._mirror.homes().items()
            options["home"] = [f"{name}={home}" for name, home in homes if " " not in home]
        machines = [session._handle.ask("get", name) for name in (b"cluster", b"task", b"cpu")]
        key = shapes, repr(sorted(options.items())), *machines
        if key not in trace.bundles or "place" in options:
            graph = trace.graph_for(shapes, self._tasks.caller)
            options.update(feed=trace.feeds, fetch=trace.fetches, target=TARGET)
            if self._tasks.is_local:
                options.setdefault("cpu", machines[-1])
            trace.bundles[key] = session.compile(graph, on_diagnostic=_log, **options)
        return trace.bundles[key]

    def run(self, trace: Trace, stacks: Sequence[Any], steps: int) -> list[Any]:
        """The inputs and the results have the steps along their first axis."""
        entry = self.load(trace, tuple(stack.shape[1:] for stack in stacks))
        with _uninterrupted():
            self._mirror.lend(entry, trace)
            feeds = dict(zip(trace.feeds, stacks))
            results = entry.run(feeds, stacked=True, steps=steps, timeout=self._timeout)
        return list(results.values())

    def take_back(self) -> None:
        with _uninterrupted():
            self._mirror.take_back()

    def close(self) -> None:
        try:
            self.take_back()
        finally:
            for entries in self._entries.values():
                for entry in entries.values():
                    entry.close()
            self._tasks.close()
