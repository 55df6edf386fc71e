"""The variables and tables that a traced function uses."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any, Iterator

import tensorflow as tf

# For an op that calls functions: the attributes that name them, and how many of its inputs come
# before their arguments.
_CALLERS = {
    "PartitionedCall": (("f",), 0),
    "While": (("cond", "body"), 0),
    "If": (("then_branch", "else_branch"), 1),
    "Case": (("branches",), 1),
}
_READERS = {
    "DisableCopyOnRead", "ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VarIsInitializedOp",
    "VariableShape", "LookupTableExportV2", "LookupTableFindV2", "LookupTableSizeV2",
}  # fmt: skip


class Users:
    """Follows a resource's handle through a GraphDef and its functions."""

    def __init__(self, graph: Any) -> None:
        self._functions = {each.signature.name: each for each in graph.library.function}
        self._by_input: dict[tuple[str, str], list[tuple[Any, int]]] = defaultdict(list)
        bodies = {"": graph.node, **{name: f.node_def for name, f in self._functions.items()}}
        self.nodes = [node for nodes in bodies.values() for node in nodes]
        for scope, nodes in bodies.items():
            for node in nodes:
                for index, source in enumerate(node.input):
                    name, *port = source.split(":")
                    number = port[-1] if port else "0"
                    self._by_input[scope, f"{name}:{number}"].append((node, index))

    def of(self, name: str, number: int = 0, scope: str = "") -> Iterator[Any]:
        """The nodes that do something with the handle, rather than pass it on."""
        for node, index in self._by_input[scope, f"{name}:{number}"]:
            op = re.sub("^State(ful|less)", "", node.op)
            if op in ("Identity", "IdentityN", "While"):
                yield from self.of(node.name, index, scope)
            if op in _CALLERS or op in self._functions:
                keys, first = _CALLERS.get(op, ((), 0))
                values = [node.attr[key] for key in keys]
                callees = [f.name for each in values for f in each.list.func or [each.func]]
                for callee in callees or [op]:
                    argument = self._functions[callee].signature.input_arg[index - first]
                    yield from self.of(argument.name, 0, callee)
            elif op not in ("Identity", "IdentityN"):
                yield node

    def change(self, name: str) -> bool:
        return any(node.op not in _READERS for node in self.of(name))


class Table:
    """A lookup table, which dtf gets a copy of."""

    def __init__(self, handle: Any, users: list[Any]) -> None:
        lookup = next((node for node in users if node.op == "LookupTableFindV2"), None)
        if lookup is None or any(node.op not in _READERS for node in users):
            ops = ", ".join(sorted({f"{node.op} ('{node.name}')" for node in users}))
            raise NotImplementedError(
                f"of TensorFlow's resources, dtf takes variables, and tables that are only looked up; one is used by {ops}"
            )
        self.handle = handle
        self.types = [tf.as_dtype(lookup.attr[key].type) for key in ("Tin", "Tout")]
        self.row = self.contents()[1].shape[1:]

    def contents(self) -> list[Any]:
        keys, values = self.types
        both = tf.raw_ops.LookupTableExportV2(table_handle=self.handle, Tkeys=keys, Tvalues=values)
        return [each.numpy() for each in both]


class Names:
    """What dtf knows the resources of one model by. TensorFlow's names need not be distinct."""

    def __init__(self) -> None:
        self.resources: dict[str, Any] = {}
        self._by_handle: dict[int, str] = {}

    def of(self, resource: Any) -> str:
        if id(resource.handle) not in self._by_handle:
            wanted = "table" if isinstance(resource, Table) else resource.name.split(":")[0]
            name, count = wanted, 0
            while name in self.resources:
                count += 1
                name = f"{wanted}_{count}"
            self._by_handle[id(resource.handle)] = name
            self.resources[name] = resource
        return self._by_handle[id(resource.handle)]
