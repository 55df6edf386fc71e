"""From programs to bundles."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence, Union

from dtf import _library
from dtf._library import Handle, decode
from dtf._waiting import Call
from dtf.graph import Graph

# A path, or a file's contents, or a graph.
Program = Union[str, "os.PathLike[str]", bytes, Graph]
FilePath = Union[str, "os.PathLike[str]"]
# An option that repeats takes one value or a list.
Names = Union[str, Sequence[str], None]

_BUNDLE_MARK = b"\x89DTFB\r\n\x1a"


class Node(NamedTuple):
    """What a `place` function sees. `request` is the device that it asks for, with any part open."""

    name: str
    kind: str
    request: str
    is_resource: bool


class Diagnostic(NamedTuple):
    """An error, a warning, a remark or a note of the compiler. What is not known is empty, or 0."""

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


def given_options(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def outputs_of(
    program: Program | Source, names: list[str], given: Mapping[str, Any]
) -> list[bytes]:
    """Compiles with the options of `compile`, and returns those outputs of the C interface."""
    options = dict(given)
    place, on_diagnostic = options.pop("place", None), options.pop("on_diagnostic", None)
    hardware = options.pop("hardware", None)
    compilation = Handle("compiler", "compilation")
    compilation.ask("use_cache", bool(options.pop("cache", True)))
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
    compilation.wait_for(call, lambda: f"compiling {os.path.basename(path)}")
    size = ctypes.c_size_t()
    return [
        ctypes.string_at(compilation.ask("output", name.encode(), size), size.value)
        for name in names
    ]


def compile(
    program: Program | Source,
    *,
    entry: str | None = None,
    feed: Names = None,
    fetch: Names = None,
    target: Names = None,
    carry: Names = None,
    cluster: Mapping[str, Any] | str | bytes | None = None,
    task: Names = None,
    auto_place: str | None = None,
    hardware: FilePath | None = None,
    cpu: Names = None,
    place: Callable[[Node], str | None] | None = None,
    on_diagnostic: Callable[[Diagnostic], None] | None = None,
    cache: bool = True,
    **options: Any,
) -> bytes:
    """Compiles a program, and returns the bundle, which `Session.load` and dtf-run take.

    Args:
        program: A `Graph`, a file's contents, or the path of `.mlir`, of an ONNX model or of one
            of TensorFlow's files.
        entry: The function, or a SavedModel's signature. By default the bundle has all.
        feed: The tensors that a step is given, each as "name" or "name=rank".
        fetch: The tensors that it returns. Only what they need is compiled.
        target: The nodes that it runs for their effects.
        carry: Outputs that become the next step's inputs, as in "present.*=past.*".
        cluster: A dict such as {"worker": ["a:2222", "b:2222"]}, or a cluster file's text.
        task: The task that will feed and fetch, as "job:index".
        auto_place: "latency" or "throughput", to let the planner choose the devices.
        hardware: The file that `dtf-run --calibrate` wrote, for the planner.
        cpu: The instruction sets to make code for, such as "avx2" or "native"; by default all.
        place: Gives a device for what a node's request leaves open, or None.
        on_diagnostic: Hears each error, warning and remark.
        cache: Whether to use the cache of compiled programs. It is never used with `place`.
        **options: The other options in docs/options.md, with `_` for `-`.

    Raises:
        Error: The program or an option is at fault. The message names the cause and the place.
    """
    named = given_options(
        entry=entry, feed=feed, fetch=fetch, target=target, carry=carry, cluster=cluster, task=task,
        auto_place=auto_place, hardware=hardware, cpu=cpu, place=place, on_diagnostic=on_diagnostic,
    )  # fmt: skip
    return outputs_of(program, ["bundle"], {**named, "cache": cache, **options})[0]
