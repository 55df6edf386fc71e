"""From programs to bundles."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path
from typing import Any, Callable, NamedTuple, Union

from dtf import _library
from dtf._library import Handle, decode
from dtf._waiting import Call
from dtf.graph import Graph

# A path, or a file's contents, or a graph.
Program = Union[str, "os.PathLike[str]", bytes, Graph]

_BUNDLE_MARK = b"\x89DTFB\r\n\x1a"


class Node(NamedTuple):
    name: str
    kind: str
    request: str
    is_resource: bool


class Diagnostic(NamedTuple):
    severity: str
    message: str
    node: str
    file: str
    line: int
    column: int


class Source(NamedTuple):
    contents: bytes
    # For messages, and to find the files beside it.
    path: str
    # The libraries read the file themselves, and `contents` are only its first bytes.
    is_on_disk: bool = False

    @staticmethod
    def of(program: Program | Source) -> Source:
        if isinstance(program, Source):
            return program
        if isinstance(program, Graph):
            return Source(str(program).encode(), "graph")
        if isinstance(program, bytes):
            return Source(program, "program")
        path = Path(program)
        if path.is_dir():
            binary, text = path / "saved_model.pb", path / "saved_model.pbtxt"
            path = text if text.exists() and not binary.exists() else binary
        # To the compiler, "-" is standard input.
        if path.is_file() and str(path) != "-":
            with path.open("rb") as file:
                return Source(file.read(len(_BUNDLE_MARK)), str(path), is_on_disk=True)
        return Source(path.read_bytes(), str(path))

    def is_bundle(self) -> bool:
        return self.contents.startswith(_BUNDLE_MARK)


def _placer(call: Call, place: Callable[[Node], str | None]) -> Any:
    device = ctypes.create_string_buffer(b"")

    def answer(_: Any, pointer: Any) -> int:
        nonlocal device
        shown = pointer.contents
        texts = decode(shown.name), decode(shown.kind), decode(shown.request)
        node = Node(*texts, bool(shown.is_resource))
        name = call.relay(lambda: (place(node) or "").encode())
        device = ctypes.create_string_buffer(name or b"")
        return ctypes.addressof(device)

    return _library.PlaceCallback(answer)


def _listener(call: Call, hear: Callable[[Diagnostic], None]) -> Any:
    def pass_on(_: Any, pointer: Any) -> None:
        said = pointer.contents
        severity = ("note", "warning", "error", "remark")[said.severity]
        texts = decode(said.message), decode(said.node), decode(said.file)
        diagnostic = Diagnostic(severity, *texts, said.line, said.column)
        call.relay(lambda: hear(diagnostic))

    return _library.DiagnosticCallback(pass_on)


def compile(
    program: Program | Source,
    *,
    place: Callable[[Node], str | None] | None = None,
    on_diagnostic: Callable[[Diagnostic], None] | None = None,
    hardware: str | os.PathLike[str] | None = None,
    **options: Any,
) -> bytes:
    """Returns a bundle. `place` gives a device for what a node's request leaves open.

    `hardware` names a file that `dtf-run --calibrate` wrote. The other options are the C
    interface's, with `_` for `-`.
    """
    compilation = Handle("compiler", "compilation")
    compilation.configure(
        {**options, "hardware": Path(hardware).read_bytes() if hardware else None}
    )
    contents, path, is_on_disk = Source.of(program)

    def work() -> Any:
        # They live here, since the compiler may go on for a while after Ctrl-C.
        placer = _placer(call, place) if place else _library.PlaceCallback()
        listener = (
            _listener(call, on_diagnostic) if on_diagnostic else _library.DiagnosticCallback()
        )
        compilation.ask("on_place", placer, None)
        compilation.ask("on_diagnostic", listener, None)
        run = _library.load("compiler").dtf_compile
        return run(compilation, None if is_on_disk else contents, len(contents), os.fsencode(path))

    call = Call(work)
    compilation.wait_for(call)
    size = ctypes.c_size_t()
    return ctypes.string_at(compilation.ask("output", b"bundle", size), size.value)
