"""From programs to bundles."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path
from typing import Any, Callable, NamedTuple, Union

from dtf import _library
from dtf._library import Handle, decode
from dtf.graph import Graph

# A path, or a file's contents, or a graph.
Program = Union[str, "os.PathLike[str]", bytes, Graph]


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
        return Source(path.read_bytes(), str(path))

    def is_bundle(self) -> bool:
        return self.contents.startswith(b"\x89DTFB\r\n\x1a")


class _Compilation(Handle):
    def __init__(self) -> None:
        super().__init__("compiler", "compilation")
        self._raised: BaseException | None = None
        self._device = ctypes.create_string_buffer(b"")

    def output(self, name: str) -> bytes:
        size = ctypes.c_size_t()
        return ctypes.string_at(self.ask("output", name.encode(), size), size.value)

    def _guard(self, work: Callable[[Any], int | None]) -> Callable[[Any, Any], int | None]:
        """No exception can pass through C, so the first waits until that has returned."""

        def guarded(_: Any, pointer: Any) -> int | None:
            try:
                return None if self._raised else work(pointer.contents)
            except BaseException as raised:
                self._raised = raised
                return None

        return guarded

    def on_place(self, place: Callable[[Node], str | None]) -> None:
        def answer(node: Any) -> int:
            texts = decode(node.name), decode(node.kind), decode(node.request)
            device = place(Node(*texts, bool(node.is_resource))) or ""
            self._device = ctypes.create_string_buffer(device.encode())
            return ctypes.addressof(self._device)

        self._place = _library.PlaceCallback(self._guard(answer))
        self.ask("on_place", self._place, None)

    def on_diagnostic(self, hear: Callable[[Diagnostic], None]) -> None:
        def relay(said: Any) -> None:
            severity = ("note", "warning", "error", "remark")[said.severity]
            texts = decode(said.message), decode(said.node), decode(said.file)
            hear(Diagnostic(severity, *texts, said.line, said.column))

        self._hear = _library.DiagnosticCallback(self._guard(relay))
        self.ask("on_diagnostic", self._hear, None)

    def compile(self, contents: bytes, path: str) -> bytes:
        code = self._library.dtf_compile(self, contents, len(contents), os.fsencode(path))
        if self._raised:
            raise self._raised
        self.check(code)
        return self.output("bundle")


def compile(
    program: Program | Source,
    *,
    place: Callable[[Node], str | None] | None = None,
    on_diagnostic: Callable[[Diagnostic], None] | None = None,
    **options: Any,
) -> bytes:
    """Returns a bundle. `place` gives a device for what a node's request leaves open.

    The options are the C interface's, with `_` for `-`.
    """
    compilation = _Compilation()
    compilation.configure(options)
    if place:
        compilation.on_place(place)
    if on_diagnostic:
        compilation.on_diagnostic(on_diagnostic)
    return compilation.compile(*Source.of(program))
