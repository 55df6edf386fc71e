"""Finds and loads the C libraries, whose headers in include/dtf-c these declarations follow."""

from __future__ import annotations

import ctypes
import functools
import json
import os
import shutil
from ctypes import (
    POINTER,
    c_char_p,
    c_double,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any, Callable, Mapping

from dtf._waiting import Call

API_MAJOR, API_MINORS = 1, {"compiler": 3, "runtime": 7}

_OWN = Path(__file__).parent
_FAILED_PRECONDITION = 9


class Error(Exception):
    """A failure that dtf has diagnosed. `code` is a dtf_code, whose numbers are gRPC's."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class String(ctypes.Structure):
    _fields_ = [("data", c_void_p), ("size", c_size_t)]


class Tensor(ctypes.Structure):
    _fields_ = [
        ("element", c_int32),
        ("rank", c_int32),
        ("dims", POINTER(c_int64)),
        ("data", c_void_p),
    ]


class Node(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("kind", c_char_p),
        ("request", c_char_p),
        ("is_resource", c_int32),
    ]


class Diagnostic(ctypes.Structure):
    _fields_ = [
        ("message", c_char_p),
        ("node", c_char_p),
        ("file", c_char_p),
        ("line", c_int32),
        ("column", c_int32),
        ("severity", c_int32),
    ]


PlaceCallback = ctypes.CFUNCTYPE(c_void_p, c_void_p, POINTER(Node))
DiagnosticCallback = ctypes.CFUNCTYPE(None, c_void_p, POINTER(Diagnostic))
NoticeCallback = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)


def _handle(kind: str) -> dict[str, list[Any]]:
    return {
        f"{kind}_create": [c_void_p],
        f"{kind}_destroy": [None, c_void_p],
        f"{kind}_error": [c_char_p, c_void_p],
    }


def _configurable(kind: str) -> dict[str, list[Any]]:
    return {**_handle(kind), f"{kind}_set": [c_int, c_void_p, c_char_p, c_char_p]}


# Each function's result, and then its arguments.
_SIGNATURES: dict[str, dict[str, list[Any]]] = {
    "compiler": {
        **_configurable("compilation"),
        "compilation_on_place": [None, c_void_p, PlaceCallback, c_void_p],
        "compilation_on_diagnostic": [None, c_void_p, DiagnosticCallback, c_void_p],
        "compilation_use_cache": [None, c_void_p, c_int],
        "compilation_cancel": [None, c_void_p],
        "compilation_output": [c_void_p, c_void_p, c_char_p, POINTER(c_size_t)],
        "compile": [c_int, c_void_p, c_char_p, c_size_t, c_char_p],
        **_handle("graph"),
        "graph_entry": [c_int, c_void_p, c_char_p],
        "graph_feed": [c_int, c_void_p, c_char_p, c_char_p],
        "graph_constant": [c_int, c_void_p, c_char_p, POINTER(Tensor)],
        "graph_op": [c_int, c_void_p, *[c_char_p] * 6],
        "graph_fetch": [c_int, c_void_p, c_char_p],
        "graph_text": [c_char_p, c_void_p, POINTER(c_size_t)],
    },
    "runtime": {
        **_configurable("task"),
        "task_member": [c_char_p, c_void_p, c_size_t, POINTER(c_char_p)],
        "task_start": [c_int, c_void_p],
        "task_wait": [c_int, c_void_p, c_double],
        **_configurable("session"),
        "session_open": [c_int, c_void_p, c_void_p],
        "session_connect": [c_int, c_void_p, c_char_p],
        "session_cancel": [None, c_void_p],
        "session_get": [c_char_p, c_void_p, c_char_p],
        "session_reset": [c_int, c_void_p],
        **_configurable("entry"),
        "entry_load": [c_int, c_void_p, c_void_p, c_char_p, c_size_t],
        "entry_load_file": [c_int, c_void_p, c_void_p, c_char_p],
        "entry_cancel": [None, c_void_p],
        "entry_progress": [None, c_void_p, POINTER(c_uint64), POINTER(c_uint64)],
        "entry_feed": [c_char_p, c_void_p, c_size_t, POINTER(Tensor)],
        "entry_fetch": [c_char_p, c_void_p, c_size_t, POINTER(Tensor)],
        "entry_variable": [c_char_p, c_void_p, c_size_t, POINTER(Tensor), POINTER(c_char_p)],
        "sequence_create": [c_void_p, c_void_p],
        "sequence_destroy": [None, c_void_p],
        **_configurable("run"),
        "run_create": [c_void_p, c_void_p],
        "run_on_notice": [None, c_void_p, NoticeCallback, c_void_p],
        "run_lend": [c_int, c_void_p, c_char_p, POINTER(Tensor)],
        "run_begin": [c_int, c_void_p, c_void_p, c_double],
        "run_execute_in": [c_int, c_void_p, c_void_p],
        "run_cancel": [None, c_void_p],
        "run_fetch": [c_int, c_void_p, c_char_p, POINTER(Tensor)],
        "run_take": [c_int, c_void_p, c_char_p, POINTER(Tensor), POINTER(c_void_p)],
        "buffer_destroy": [None, c_void_p],
        "run_assign": [c_int, c_void_p, c_char_p, POINTER(Tensor)],
        "run_read": [c_int, c_void_p, c_char_p, POINTER(Tensor)],
    },
}


def find_program() -> str:
    """The dtf-run that DTF_RUN names, or the wheel's own, or else the one on the PATH."""
    own = _OWN / "bin" / "dtf-run"
    program = os.environ.get("DTF_RUN") or (str(own) if own.exists() else shutil.which("dtf-run"))
    if not program:
        raise FileNotFoundError("dtf-run is not on the PATH, and DTF_RUN does not name it")
    return program


def reserve_standard_streams() -> None:
    """A socket or a pipe that took the number of a closed stream would get whatever is printed."""
    for number in range(3):
        try:
            os.fstat(number)
        except OSError:
            # It gets the lowest free number.
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)


@functools.lru_cache(maxsize=None)
def load(name: str) -> ctypes.CDLL:
    """The library `compiler` or `runtime`, from beside dtf-run."""
    folder = Path(find_program()).resolve().parent.parent / "lib"
    # What a wheel puts on the PATH only starts its own dtf-run.
    if not (folder / "libdtf-runtime.so").exists() and (_OWN / "lib").exists():
        folder = _OWN / "lib"
    path = folder / f"libdtf-{name}.so"
    if name == "compiler" and not path.exists():
        raise Error(
            f"this needs the compiler, and {path} is missing; install dtf in place of dtf-runtime, "
            "or load a bundle that dtf-compile has made",
            _FAILED_PRECONDITION,
        )
    library = ctypes.CDLL(str(path))
    major, minor = (getattr(library, f"dtf_{name}_api_{part}")() for part in ("major", "minor"))
    if major != API_MAJOR or minor < API_MINORS[name]:
        raise OSError(f"{path} belongs to another release of dtf")
    for function, (result, *arguments) in _SIGNATURES[name].items():
        declared = getattr(library, f"dtf_{function}")
        declared.restype, declared.argtypes = result, arguments
    return library


def decode(text: bytes) -> str:
    return text.decode(errors="replace")


def encode_options(options: Mapping[str, Any]) -> list[tuple[bytes, bytes]]:
    """A list repeats its option, a dict becomes JSON, and None leaves the option out."""

    def encode(value: Any) -> bytes:
        if isinstance(value, (bool, dict)):
            return json.dumps(value).encode()
        return os.fsencode(value if isinstance(value, (bytes, os.PathLike)) else str(value))

    return [
        (name.replace("_", "-").encode(), encode(each))
        for name, value in options.items()
        for each in (value if isinstance(value, (list, tuple)) else [value])
        if each is not None
    ]


class Handle:
    """Owns a C handle, which goes when the last call that uses it has returned."""

    def __init__(self, library: str, kind: str, *arguments: Any) -> None:
        self._pointer = None
        self._process = os.getpid()
        # What C has been lent. A call that was given up may still be reading it.
        self.lent: list[Any] = []
        self._library, self._kind = load(library), kind
        self._destroy = self.function("destroy")
        # The last of these stops its task, which waits for the kernels that are running.
        self._is_slow_to_destroy = kind in ("task", "session", "entry", "sequence")
        self._pointer = self.function("create")(*arguments)
        if not self._pointer:
            raise MemoryError
        # No property, since ctypes would turn a Ctrl-C in that into an error of its own.
        self._as_parameter_ = c_void_p(self._pointer)

    def __del__(self, call: type[Call] = Call) -> None:
        if not self._pointer or self.is_inherited():
            return
        if self._is_slow_to_destroy:
            call.clean_up(self._destroy, self._pointer)
        else:
            self._destroy(self._pointer)

    def is_inherited(self, getpid: Callable[[], int] = os.getpid) -> bool:
        """A child of `fork` lacks the handle's threads, and would wait for them for ever.

        `getpid` is bound early, since the module may be gone when the last handles go.
        """
        return getpid() != self._process

    def function(self, name: str) -> Callable[..., Any]:
        found: Callable[..., Any] = getattr(self._library, f"dtf_{self._kind}_{name}")
        return found

    def ask(self, name: str, *arguments: Any) -> Any:
        return self.function(name)(self, *arguments)

    def check(self, code: int) -> None:
        if code:
            raise Error(decode(self.ask("error")), code)

    def call(self, name: str, *arguments: Any) -> None:
        self.check(self.ask(name, *arguments))

    def wait_for(
        self,
        call: Call,
        status: Callable[[], str] | None = None,
        is_prompt: Callable[[], bool] | None = None,
    ) -> None:
        """Makes a call that returns a code. Ctrl-C cancels it. `status` says what it is doing."""

        def cancel() -> None:
            self._is_slow_to_destroy = True
            if self._kind != "task":
                self.ask("cancel")

        self.check(call.wait(cancel, status, is_prompt))

    def call_and_wait(
        self, name: str, *arguments: Any, status: Callable[[], str] | None = None
    ) -> None:
        self.wait_for(Call(self.function(name), self, *arguments), status)

    def configure(self, options: Mapping[str, Any]) -> None:
        for name, value in encode_options(options):
            self.call("set", name, value)
