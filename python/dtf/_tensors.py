"""Between NumPy's arrays and the C interface's views."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any, Callable

import numpy as np

from dtf._library import Handle, String, Tensor, load

# By dtf_element, from 1 on.
ELEMENTS = [
    "float16", "bfloat16", "float32", "float64", "int8", "int16", "int32", "int64",
    "uint8", "uint16", "uint32", "uint64", "bool", "string",
]  # fmt: skip
# A smaller result is copied sooner than it is handed over.
_LEAST_TAKEN = 1 << 14


def bytes_of(text: Any) -> bytes:
    if not isinstance(text, (bytes, str)):
        raise TypeError(f"expected numbers or strings, but got a {type(text).__name__}")
    return text.encode() if isinstance(text, str) else bytes(text)


# NumPy works out a type's name anew each time, in Python.
@functools.lru_cache(maxsize=None)
def _element_of(dtype: Any) -> int:
    if dtype.name not in ELEMENTS:
        raise TypeError(f"dtf has no element type for {dtype}")
    return ELEMENTS.index(dtype.name) + 1


def to_view(value: Any) -> Tensor:
    """The view keeps its elements alive."""
    # NumPy's own protocol also has strings and bf16, which its DLPack lacks.
    has_only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    array = np.from_dlpack(value) if has_only_dlpack else np.asarray(value)
    shape = array.shape
    view = Tensor(rank=len(shape), dims=(ctypes.c_int64 * len(shape))(*shape))
    if array.dtype.kind in "STUO":
        # As objects, strings keep their trailing NULs.
        texts = [bytes_of(text) for text in np.asarray(value, dtype=object).flat]
        strings = (String * len(texts))(
            *(
                String(ctypes.cast(ctypes.c_char_p(text), ctypes.c_void_p), len(text))
                for text in texts
            )
        )
        view.element, view.data = ELEMENTS.index("string") + 1, ctypes.addressof(strings)
        view.elements = texts, strings
        return view
    view.element = _element_of(array.dtype)
    array = np.ascontiguousarray(array, None if array.dtype.isnative else array.dtype.name)
    view.data, view.elements = array.ctypes.data, array
    return view


def to_array(view: Tensor) -> Any:
    """A copy, with bf16 as float32, and strings as objects of `bytes`."""
    element = ELEMENTS[view.element - 1]
    stored = {"bfloat16": "uint16", "string": "object"}.get(element, element)
    array = np.empty(view.dims[: view.rank], stored)
    if element == "string":
        strings = ctypes.cast(view.data, ctypes.POINTER(String))
        flat = array.reshape(-1)
        for index in range(array.size):
            flat[index] = ctypes.string_at(strings[index].data, strings[index].size)
        return array
    ctypes.memmove(array.ctypes.data, view.data, array.nbytes)
    if element == "bfloat16":
        array = array.astype(np.uint32)
        array <<= np.uint32(16)
        return array.view(np.float32)
    return array


class _Result:
    """Owns the memory of a result, for as long as any array uses that."""

    def __init__(self, run: Handle, name: bytes, element: str) -> None:
        self._buffer, self._process = ctypes.c_void_p(), os.getpid()
        self._destroy = load("runtime").dtf_buffer_destroy
        view = Tensor()
        run.call("take", name, view, self._buffer)
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(view.dims[: view.rank]),
            "typestr": np.dtype(element).str,
            "data": (view.data, False),
        }

    def __del__(self, getpid: Callable[[], int] = os.getpid) -> None:
        # In a child of `fork`, the pool's lock may belong to a thread that is gone.
        if getpid() == self._process:
            self._destroy(self._buffer)


def fetched(run: Handle, name: bytes) -> Any:
    """A result of the run, as an array that is the caller's alone."""
    view = Tensor()
    run.call("fetch", name, view)
    element, size = ELEMENTS[view.element - 1], 1
    for dimension in view.dims[: view.rank]:
        size *= dimension
    if size < _LEAST_TAKEN or element in ("bfloat16", "string"):
        return to_array(view)
    return np.asarray(_Result(run, name, element))
