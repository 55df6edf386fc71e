"""Keeps TensorFlow's variables and tables the same as their copies on dtf."""

from __future__ import annotations

from typing import Any, Iterable, NamedTuple

import numpy as np
import tensorflow as tf

from dtf._keras.captures import Names, Table
from dtf._keras.tasks import Tasks
from dtf._keras.traces import Trace, array_of, declare_table, tensor_of
from dtf.runtime import Entry


def _value_of(variable: Any) -> Any:
    return array_of(tf.raw_ops.ReadVariableOp(resource=variable.handle, dtype=variable.dtype))


def _are_same(first: Any, second: Any) -> bool:
    if first.dtype.kind == "O" or first.shape != second.shape:
        return bool(np.array_equal(first, second))
    if first.ctypes.data == second.ctypes.data:
        return True
    return bool(np.array_equal(*(each.reshape(-1).view(np.uint8) for each in (first, second))))


class _Copy(NamedTuple):
    # Through which it is read.
    entry: Entry
    # What TensorFlow's variable held when the two were last the same.
    value: Any


class Mirror:
    """Between `lend` and `take_back`, the variables on dtf are the ones that count."""

    def __init__(self, tasks: Tasks, names: Names) -> None:
        self._tasks, self._names = tasks, names
        self._copies: dict[str, _Copy] = {}
        # Those that dtf has written since, and those that Python cannot have.
        self._newer: set[str] = set()
        self._lent: set[str] = set()
        # For each table, what fills it, and with what it last did.
        self._fillers: dict[str, tuple[Entry, list[Any]]] = {}

    def homes(self) -> dict[str, str]:
        return {name: copy.entry.homes[name] for name, copy in self._copies.items()}

    def lend(self, entry: Entry, trace: Trace) -> None:
        """Makes sure that the entry finds the latest values."""
        moved = [
            name
            for name, home in entry.homes.items()
            if name in self._copies and self._copies[name].entry.homes[name] != home
        ]
        self._fetch(self._newer.intersection(moved))
        for name in moved:
            del self._copies[name]
            self._lent.discard(name)
        due = {}
        for name in entry.homes.keys() - self._lent:
            value = _value_of(self._names.resources[name])
            if name not in self._copies or not _are_same(value, self._copies[name].value):
                due[name] = value
        if due:
            entry.assign(due)
            self._copies.update({name: _Copy(entry, value) for name, value in due.items()})
        for name in trace.tables - self._lent:
            self._fill(name, self._names.resources[name])
        self._lent.update(entry.homes, trace.tables)
        self._newer.update(trace.written.intersection(entry.homes))

    def take_back(self) -> None:
        self._fetch(set(self._newer))
        self._lent.clear()

    def _fetch(self, names: Iterable[str]) -> None:
        """Changes nothing unless all can be read."""
        by_entry: dict[Entry, list[str]] = {}
        for name in names:
            by_entry.setdefault(self._copies[name].entry, []).append(name)
        values = {key: x for entry, own in by_entry.items() for key, x in entry.read(own).items()}
        for name, value in values.items():
            variable = self._names.resources[name]
            tensor = tensor_of(value, variable.dtype)
            tf.raw_ops.AssignVariableOp(resource=variable.handle, value=tensor)
            self._copies[name] = _Copy(self._copies[name].entry, array_of(tensor))
            self._newer.remove(name)

    def _fill(self, name: str, table: Table) -> None:
        contents = table.contents()
        filler, before = self._fillers.get(name) or (self._load_filler(name, table), None)
        if before is None or not all(map(_are_same, contents, before)):
            filler.run(dict(zip(("keys", "values"), contents)))
            self._fillers[name] = filler, contents

    def _load_filler(self, name: str, table: Table) -> Entry:
        graph = tf.compat.v1.GraphDef()
        declare_table(graph, "table", name, table, self._tasks.caller)
        for feed, dtype, row in zip(("keys", "values"), table.types, ((), table.row)):
            node = graph.node.add(name=feed, op="Placeholder")
            node.attr["dtype"].type = dtype.as_datatype_enum
            node.attr["shape"].shape.CopyFrom(tf.TensorShape([None, *row]).as_proto())
        graph.node.add(name="fill", op="LookupTableImportV2", input=["table", "keys", "values"])
        return self._tasks.session.load(graph.SerializeToString(deterministic=True), target="fill")
