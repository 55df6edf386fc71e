"""Tasks in this process, and running programs on any."""

from __future__ import annotations

import ctypes
import logging
import os
import time
from pathlib import Path
from typing import Any, Iterable, Mapping, NamedTuple, TypeVar

import numpy as np

from dtf import compiler
from dtf._library import Error, Handle, NoticeCallback, Tensor, decode
from dtf._tensors import ELEMENTS, to_array, to_view
from dtf._waiting import ATTENTION_SECONDS, Call
from dtf.compiler import Program, Source

_NOT_FOUND = 5

_log_notice = NoticeCallback(lambda _, text: logging.getLogger("dtf").warning("%s", decode(text)))

_Self = TypeVar("_Self", bound="_Closable")


class _Closable:
    """What was made from it goes on working after it is closed, and keeps it alive until then."""

    def __init__(self, kind: str, options: Mapping[str, Any], *parents: Handle) -> None:
        self._open: Handle | None = Handle("runtime", kind, *parents)
        self._handle.configure(options)

    @property
    def _handle(self) -> Handle:
        handle, kind = self._open, type(self).__name__.lower()
        if not handle:
            raise ValueError(f"the {kind} is closed")
        if handle.is_inherited():
            raise RuntimeError(
                f"the {kind} belongs to the process that forked this one; "
                "start processes with 'spawn', and make it there"
            )
        return handle

    def close(self) -> None:
        # If this is the last reference, dropping it waits for a task to stop.
        last, self._open = [self._open], None
        Call(last.clear).wait()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Task(_Closable):
    """Serves as `task` of `cluster`, on threads of this process. By default it is on its own."""

    def __init__(self, cluster: Any = None, task: str | None = None, **options: Any) -> None:
        super().__init__("task", {"cluster": cluster, "task": task, **options})
        self._handle.call_and_wait("start")

    def wait(self, seconds: float = float("inf")) -> bool:
        """Says whether a client has asked the cluster to shut down within that time."""
        end = time.monotonic() + seconds
        while not self._handle.ask("wait", min(max(end - time.monotonic(), 0), ATTENTION_SECONDS)):
            if time.monotonic() >= end:
                return False
        return True


class Port(NamedTuple):
    """The type of a feed, a fetch or a variable. None is an open dimension."""

    element: str
    shape: tuple[int | None, ...]


def _new_run(entry: Handle, options: Mapping[str, Any]) -> Handle:
    run = Handle("runtime", "run", entry)
    run.configure(options)
    run.ask("on_notice", _log_notice, None)
    return run


def _execute(
    entry: Handle,
    fetches: Iterable[str],
    feeds: Mapping[str, Any] | None,
    options: Mapping[str, Any],
    sequence: Handle | None = None,
) -> dict[str, Any]:
    run = _new_run(entry, options)
    for name, value in (feeds or {}).items():
        run.call("feed", name.encode(), to_view(value))
    if sequence:
        run.call_and_wait("execute_in", sequence)
    else:
        run.call_and_wait("execute")
    results, view = {}, Tensor()
    for name in fetches:
        run.call("fetch", name.encode(), view)
        results[name] = to_array(view)
    return results


class Entry(_Closable):
    """What `Session.load` gives. Threads may share it."""

    def __init__(self, session: Handle, bundle: Source, options: Mapping[str, Any]) -> None:
        super().__init__("entry", options)
        if bundle.is_on_disk:
            self._handle.call_and_wait("load_file", session, os.fsencode(bundle.path))
        else:
            self._handle.call_and_wait("load", session, bundle.contents, len(bundle.contents))
        self.feeds = self._ports("feed")
        self.fetches = self._ports("fetch")
        self.variables = self._ports("variable", None)
        # Entries share a variable if they agree on its home.
        self.homes: dict[str, str] = {}
        home = ctypes.c_char_p()
        for index, name in enumerate(self.variables):
            self._handle.ask("variable", index, None, home)
            self.homes[name] = decode(home.value or b"")

    def _ports(self, role: str, *more: Any) -> dict[str, Port]:
        ports: list[tuple[str, Port]] = []
        view = Tensor()
        while True:
            name = self._handle.ask(role, len(ports), view, *more)
            if name is None:
                return dict(ports)
            shape = tuple(None if size < 0 else size for size in view.dims[: view.rank])
            ports.append((decode(name), Port(ELEMENTS[view.element - 1], shape)))

    def read(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """The present values of these variables, or of all."""
        run, view = _new_run(self._handle, {}), Tensor()

        def value_of(name: str) -> Any:
            run.call("read", name.encode(), view)
            return to_array(view)

        wanted = list(self.variables if names is None else names)
        return dict(Call(lambda: [(name, value_of(name)) for name in wanted]).wait())

    def assign(self, values: Mapping[str, Any]) -> None:
        """Sets variables to copies of these values."""
        run = _new_run(self._handle, {})

        def assign_all() -> None:
            for name, value in values.items():
                run.call("assign", name.encode(), to_view(value))

        Call(assign_all).wait()

    def run(self, feeds: Mapping[str, Any] | None = None, **options: Any) -> dict[str, Any]:
        """Returns the fetches by name, as arrays. The options include `steps` and `timeout`."""
        return _execute(self._handle, self.fetches, feeds, options)

    def sequence(self) -> Sequence:
        """Begins a stream of steps, with its own of the state that `carry` has named."""
        return Sequence(self)


class Sequence(_Closable):
    """What `Entry.sequence` gives. The tasks free its state when it is closed or dropped."""

    def __init__(self, entry: Entry) -> None:
        super().__init__("sequence", {}, entry._handle)
        self._entry: Handle | None = entry._handle
        self._fetches = list(entry.fetches)

    def run(self, feeds: Mapping[str, Any] | None = None, **options: Any) -> dict[str, Any]:
        """As `Entry.run`, for the next steps. One that fails leaves the sequence as it was."""
        sequence = self._handle
        assert self._entry
        return _execute(self._entry, self._fetches, feeds, options, sequence)

    def close(self) -> None:
        self._entry = None
        super().close()


class Session(_Closable):
    """A client of a Task, or of the one at `host:port`, or else of a new one on its own."""

    def __init__(self, task: Task | str | None = None, **options: Any) -> None:
        super().__init__("session", options)
        if isinstance(task, str):
            self._handle.call_and_wait("connect", task.encode())
        else:
            self._handle.call("open", (task or Task())._handle)

    def reset(self) -> None:
        """Frees all the state of its namespace, on each task that is up."""
        self._handle.call_and_wait("reset")

    def compile(self, program: Program | Source, **options: Any) -> bytes:
        """As `dtf.compile`, for this session's cluster and task. A bundle comes back as it is."""
        bundle = self._compile(Source.of(program), options)
        return Path(bundle.path).read_bytes() if bundle.is_on_disk else bundle.contents

    def _compile(self, source: Source, options: dict[str, Any], **defaults: Any) -> Source:
        if source.is_bundle():
            if options.keys() - {"entry"}:
                raise ValueError(
                    f"{source.path} is a bundle already, so it takes no compiler's options"
                )
            return source
        own = {name: self._handle.ask("get", name.encode()) for name in ("cluster", "task", "cpu")}
        # Other tasks may have other CPUs.
        if own["task"] != b"localhost:0":
            del own["cpu"]
        return Source(compiler.compile(source, **{**own, **defaults, **options}), source.path)

    def load(
        self,
        program: Program | Source,
        entry: str | None = None,
        *,
        restore: Any = None,
        overwrite: bool = False,
        **options: Any,
    ) -> Entry:
        """Loads one entry of a bundle, or of a program that it first compiles with `options`."""
        bundle = self._compile(
            Source.of(program), {"entry": entry, **options}, reference_weights=True
        )
        return Entry(self._handle, bundle, dict(entry=entry, restore=restore, overwrite=overwrite))


def _initialize(session: Session, bundle: Source, timeout: float | None) -> None:
    try:
        initializer = session.load(bundle, "init")
    except Error as error:
        if error.code != _NOT_FOUND:
            raise
    else:
        initializer.run(timeout=timeout)


def run(
    program: Program,
    feeds: Mapping[str, Any] | None = None,
    *,
    entry: str | None = None,
    steps: int = 1,
    timeout: float | None = None,
    restore: Any = None,
    **options: Any,
) -> dict[str, Any]:
    """Runs `entry` in this process as dtf-run does: after `restore`, or else after any `init`."""
    source, feeds = Source.of(program), feeds or {}
    if not source.is_bundle():
        ranks = [f"{name}={np.ndim(value)}" for name, value in feeds.items()]
        options = {"feed": ranks, "one_run": True, "with_init": restore is None, **options}
    with Session() as session:
        bundle = session._compile(source, {"entry": entry, **options}, reference_weights=True)
        if restore is None and entry != "init":
            _initialize(session, bundle, timeout)
        return session.load(bundle, entry, restore=restore).run(feeds, steps=steps, timeout=timeout)
