"""Builds a program op by op."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from dtf._library import Handle, decode
from dtf._tensors import to_view


def _attribute(value: Any) -> str:
    if isinstance(value, (np.generic, np.ndarray)):
        return _attribute(value.tolist())
    if isinstance(value, dict):
        return "{" + _attributes(value) + "}"
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(map(_attribute, value)) + "]"
    if isinstance(value, str):
        return '"' + "".join(f"\\{byte:02X}" for byte in value.encode()) + '"'
    # MLIR needs a point in a float.
    return f"{value:.17e}" if isinstance(value, float) else str(value)


def _attributes(values: dict[str, Any]) -> str:
    """A switch is there or absent."""
    return ", ".join(
        json.dumps(name) + ("" if value is True else f" = {_attribute(value)}")
        for name, value in values.items()
        if value is not False
    )


class Graph:
    """Builds a program op by op, and checks each op as it is added.

    A value is the name of what made it, with `:1` for its second result.

    include/dtf-c/Graph.h says what each call takes. One thread may use it at a time.
    """

    def __init__(self) -> None:
        self._handle = Handle("compiler", "graph")
        self._unnamed = 0

    def _name(self, given: str | None, kind: str) -> str:
        self._unnamed += given is None
        return f"{kind}_{self._unnamed}" if given is None else given

    def entry(self, name: str) -> None:
        """Begins another entry. What is added before the first goes to `main`."""
        self._handle.call("entry", name.encode())

    def feed(self, name: str, type: str) -> str:
        """Adds an input of a type such as "tensor<?x3xf32>", and returns its value."""
        self._handle.call("feed", name.encode(), type.encode())
        return name

    def constant(self, value: Any, name: str | None = None) -> str:
        """Adds a copy of an array, and returns its value."""
        name = self._name(name, "constant")
        self._handle.call("constant", name.encode(), to_view(value))
        return name

    def op(
        self,
        op: str,
        *inputs: str | list[str],
        name: str | None = None,
        types: str = "",
        device: str = "",
        **attributes: Any,
    ) -> str:
        """Adds one of the ops in docs/dialect.md, and returns its first result.

        Args:
            op: Its name without `dtf.`, such as "matmul".
            *inputs: Each is one of the op's operands, or one of its lists of them.
            name: What fetches, errors and placement rules call it.
            types: The types of its results, where they do not follow from its operands.
            device: The device that it asks for, such as "/job:ps".
            **attributes: The op's own, such as `axes=[1, 0]`.
        """
        name = self._name(name, op)
        operands = ";".join(each if isinstance(each, str) else ",".join(each) for each in inputs)
        texts = (name, op, operands, _attributes(attributes), types, device)
        self._handle.call("op", *(text.encode() for text in texts))
        return name

    def fetch(self, *values: str) -> None:
        """Makes these values results of the entry."""
        for value in values:
            self._handle.call("fetch", value.encode())

    def __str__(self) -> str:
        """The program as `.mlir`."""
        text = self._handle.ask("text", None)
        if text is None:
            raise MemoryError
        return decode(text)
