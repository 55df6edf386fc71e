"""Tasks in this process, and running programs on any."""

from __future__ import annotations

import ctypes
import logging
import os
import time
from pathlib import Path
from typing import Any, Callable, Iterable, Mapping, NamedTuple, TypeVar

import numpy as np

from dtf import compiler
from dtf._library import Error, Handle, NoticeCallback, Tensor, decode
from dtf._tensors import ELEMENTS, fetched, to_array, to_view
from dtf._waiting import ATTENTION_SECONDS, Call
from dtf.compiler import Diagnostic, FilePath, Names, Node, Program, Source, given_options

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
        """Lets go of it. So does leaving its `with` block, or dropping the last reference."""
        # If this is the last reference, dropping it waits for a task to stop.
        last, self._open = [self._open], None
        Call(last.clear).wait()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Task(_Closable):
    """One task of a cluster, served by threads of this process.

    Args:
        cluster: A dict such as {"worker": ["a:2222", "b:2222"]}, or a cluster file's text. Without
            one, the task is on its own and listens nowhere.
        task: Which of the cluster's tasks this is, as "job:index".
        listen: The "host:port" to listen on, if that is not the task's own address.
        tls: The folder that `dtf-run --make-certificates` wrote.
        insecure: Admits anyone who can reach the port, and so lets them run code here.
        inter_op_threads: How many kernels run at once; by default one for each core.
        intra_op_threads: How many threads one kernel may use; by default likewise.
        **options: A task's other options in docs/embedding.md, with `_` for `-`.
    """

    def __init__(
        self,
        cluster: Any = None,
        task: str | None = None,
        *,
        listen: str | None = None,
        tls: FilePath | None = None,
        insecure: bool | None = None,
        inter_op_threads: int | None = None,
        intra_op_threads: int | None = None,
        **options: Any,
    ) -> None:
        named = given_options(
            cluster=cluster, task=task, listen=listen, tls=tls, insecure=insecure,
            inter_op_threads=inter_op_threads, intra_op_threads=intra_op_threads,
        )  # fmt: skip
        super().__init__("task", {**named, **options})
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


def _transfer_of(entry: Handle) -> str:
    """Empty unless weights are on their way to the tasks."""
    done, total = ctypes.c_uint64(), ctypes.c_uint64()
    entry.ask("progress", done, total)
    return f"loading weights: {done.value >> 20} of {total.value >> 20} MiB" if total.value else ""


def _execute(
    entry: Handle,
    fetches: Iterable[str],
    feeds: Mapping[str, Any] | None,
    options: Mapping[str, Any],
    sequence: Handle | None = None,
) -> dict[str, Any]:
    run = _new_run(entry, options)
    for name, value in (feeds or {}).items():
        run.lent.append(to_view(value))
        run.call("lend", name.encode(), run.lent[-1])
    run.lent.append(sequence)
    run.wait_for(
        Call(run.function("execute_in"), run, sequence),
        status=lambda: _transfer_of(entry),
        is_prompt=lambda: run.ask("begin", sequence, ATTENTION_SECONDS),
    )
    return {name: fetched(run, name.encode()) for name in fetches}


class Entry(_Closable):
    """One function of a program, as `Session.load` has loaded it. Threads may share it.

    Attributes:
        feeds, fetches, variables: The `Port` of each, by name.
        homes: The task that holds each variable.
    """

    def __init__(self, session: Handle, bundle: Source, options: Mapping[str, Any]) -> None:
        super().__init__("entry", options)
        handle = self._handle

        def status() -> str:
            return _transfer_of(handle) or f"loading {os.path.basename(bundle.path)}"

        if bundle.is_on_disk:
            handle.call_and_wait("load_file", session, os.fsencode(bundle.path), status=status)
        else:
            size = len(bundle.contents)
            handle.call_and_wait("load", session, bundle.contents, size, status=status)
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

    def run(
        self,
        feeds: Mapping[str, Any] | None = None,
        *,
        steps: int = 1,
        timeout: float | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Takes steps, and returns the last one's fetches by name, as NumPy arrays.

        Args:
            feeds: A value for each input: an array, a list, or anything that offers the buffer
                protocol or DLPack on a CPU. A large one may be read in place, so no other thread
                may change it during the call.
            steps: How many steps to take, with the same feeds.
            timeout: The most seconds for each step.
            **options: A run's other options in docs/embedding.md, with `_` for `-`.
        """
        named = given_options(steps=steps, timeout=timeout)
        return _execute(self._handle, self.fetches, feeds, {**named, **options})

    def sequence(self) -> Sequence:
        """Begins a stream of steps, with its own of the state that `carry` has named."""
        return Sequence(self)


class Sequence(_Closable):
    """What `Entry.sequence` gives. The tasks free its state when it is closed or dropped."""

    def __init__(self, entry: Entry) -> None:
        super().__init__("sequence", {}, entry._handle)
        self._entry: Handle | None = entry._handle
        self._fetches = list(entry.fetches)

    def run(
        self,
        feeds: Mapping[str, Any] | None = None,
        *,
        steps: int = 1,
        timeout: float | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """As `Entry.run`, for the next steps. One that fails leaves the sequence as it was."""
        sequence = self._handle
        assert self._entry
        named = given_options(steps=steps, timeout=timeout)
        return _execute(self._entry, self._fetches, feeds, {**named, **options}, sequence)

    def close(self) -> None:
        """Ends the sequence, and frees its state on the tasks."""
        self._entry = None
        super().close()


class Session(_Closable):
    """A client of one task, which runs programs there and on the other tasks of its cluster.

    Args:
        task: A `Task`, or the "host:port" of one in another process. By default the session starts
            a task of its own in this process.
        namespace: Sessions share variables only within one namespace.
        peer_timeout: The seconds to wait for a task that is not up; by default 60.
        tls: The folder that `dtf-run --make-certificates` wrote.
        insecure: Connects without TLS, also to another host or another user's task.
        **options: A session's other options in docs/embedding.md, with `_` for `-`.
    """

    def __init__(
        self,
        task: Task | str | None = None,
        *,
        namespace: str | None = None,
        peer_timeout: float | None = None,
        tls: FilePath | None = None,
        insecure: bool | None = None,
        **options: Any,
    ) -> None:
        named = given_options(
            namespace=namespace, peer_timeout=peer_timeout, tls=tls, insecure=insecure
        )
        super().__init__("session", {**named, **options})
        if isinstance(task, str):
            self._handle.call_and_wait("connect", task.encode())
        else:
            self._handle.call("open", (task or Task())._handle)

    def reset(self) -> None:
        """Frees all the state of its namespace, on each task that is up."""
        self._handle.call_and_wait("reset")

    def compile(
        self,
        program: Program | Source,
        *,
        entry: str | None = None,
        fetch: Names = None,
        auto_place: str | None = None,
        hardware: FilePath | None = None,
        **options: Any,
    ) -> bytes:
        """As `dtf.compile`, for this session's cluster and task. A bundle comes back as it is."""
        named = given_options(entry=entry, fetch=fetch, auto_place=auto_place, hardware=hardware)
        bundle = self._compile(Source.of(program), {**named, **options})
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
        feed: Names = None,
        fetch: Names = None,
        carry: Names = None,
        auto_place: str | None = None,
        hardware: FilePath | None = None,
        place: Callable[[Node], str | None] | None = None,
        on_diagnostic: Callable[[Diagnostic], None] | None = None,
        restore: FilePath | None = None,
        overwrite: bool = False,
        **options: Any,
    ) -> Entry:
        """Loads one entry of a bundle, or of a program that it first compiles for this cluster.

        Args:
            program: A bundle's path or bytes, or anything that `dtf.compile` takes.
            entry: The function, or a SavedModel's signature; by default the main one.
            feed, fetch, carry, auto_place, hardware, place, on_diagnostic: As for `dtf.compile`.
            restore: A checkpoint or a folder of them, from which to load the variables.
            overwrite: Lets that replace variables which have values already.
            **options: The other options of `dtf.compile`.
        """
        named = given_options(
            entry=entry, feed=feed, fetch=fetch, carry=carry, auto_place=auto_place,
            hardware=hardware, place=place, on_diagnostic=on_diagnostic,
        )  # fmt: skip
        bundle = self._compile(Source.of(program), {**named, **options}, reference_weights=True)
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
    fetch: Names = None,
    restore: FilePath | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Runs a program once in this process, as dtf-run does, and returns its fetches by name.

    To run it many times, load it into a `Session` instead.

    Args:
        program, entry, fetch: As for `Session.load`.
        feeds, steps, timeout: As for `Entry.run`.
        restore: A checkpoint or a folder of them. Without it, any entry `init` runs first.
        **options: The other options of `compile`.
    """
    options = {**given_options(fetch=fetch), **options}
    source, feeds = Source.of(program), feeds or {}
    if not source.is_bundle():
        ranks = [f"{name}={np.ndim(value)}" for name, value in feeds.items()]
        options = {"feed": ranks, "one_run": True, "with_init": restore is None, **options}
    with Session() as session:
        bundle = session._compile(source, {"entry": entry, **options}, reference_weights=True)
        if restore is None and entry != "init":
            _initialize(session, bundle, timeout)
        return session.load(bundle, entry, restore=restore).run(feeds, steps=steps, timeout=timeout)
