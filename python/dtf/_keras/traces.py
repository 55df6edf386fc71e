"""From a Python function to a graph that dtf can compile."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np
import tensorflow as tf

from dtf._keras.captures import Names, Table, Users

TARGET = "dtf/step"


def components_of(structure: Any) -> list[Any]:
    """A sparse or a ragged tensor gives several."""
    return [each for each in tf.nest.flatten(structure, expand_composites=True) if each is not None]


def assemble(structure: Any, components: Sequence[Any]) -> Any:
    """Undoes `components_of`."""
    given = iter(components)
    places = tf.nest.flatten(structure, expand_composites=True)
    values = [None if each is None else next(given) for each in places]
    return tf.nest.pack_sequence_as(structure, values, expand_composites=True)


def array_of(tensor: Any) -> Any:
    """A view, if NumPy has the type. TensorFlow does not write to memory that a view holds."""
    if tensor.dtype == tf.string:
        return np.asarray(tensor.numpy(), object)
    return np.asarray(tensor.numpy() if tensor.dtype == tf.bfloat16 else tensor)


def tensor_of(array: Any, dtype: Any) -> Any:
    return tf.convert_to_tensor(np.asarray(array, dtype.as_numpy_dtype), dtype)


def declare_table(graph: Any, node_name: str, name: str, table: Table, device: str) -> None:
    node = graph.node.add(name=node_name, op="MutableHashTableOfTensorsV2", device=device)
    node.attr["shared_name"].s = name.encode()
    node.attr["key_dtype"].type, node.attr["value_dtype"].type = (
        each.as_datatype_enum for each in table.types
    )
    node.attr["value_shape"].shape.CopyFrom(tf.TensorShape(table.row).as_proto())


class Trace:
    """`function` takes one tensor for each of `specs`."""

    def __init__(
        self, function: Callable[..., Any], specs: Sequence[Any], names: Names, autograph: bool
    ) -> None:
        concrete = tf.function(function, autograph=autograph).get_concrete_function(*specs)
        graph = concrete.graph
        self.names, self.specs = names, specs
        self.feeds = [each.op.name for each in graph.inputs[: len(specs)]]
        self.fetches = [each.name for each in graph.outputs]
        self.results = tf.nest.map_structure(
            lambda each: None if each is None else tf.type_spec_from_value(each),
            graph.structured_outputs,
        )
        self._result_specs = components_of(self.results)
        self.written: set[str] = set()
        self.tables: set[str] = set()
        # Bundles, by what they were compiled for.
        self.bundles: dict[Any, bytes] = {}

        self._graph = graph.as_graph_def()
        effects = [f"^{each.name}" for each in graph.control_outputs]
        self._graph.node.add(name=TARGET, op="NoOp", input=effects)
        users = Users(self._graph)
        for node in users.nodes:
            if "PyFunc" in node.op:
                raise NotImplementedError(f"'{node.name}' calls Python, which a traced step cannot")
            # That only says where a variable is in this process.
            if node.device.startswith("/job:localhost"):
                node.device = ""
        nodes = {node.name: node for node in self._graph.node}
        variables = {id(each.handle): each for each in graph.variables}
        for inside, value in zip(graph.inputs[len(specs) :], concrete.captured_inputs):
            node = nodes[inside.op.name]
            node.ClearField("attr")
            if value.dtype != tf.resource:
                node.op = "Const"
                node.attr["dtype"].type = value.dtype.as_datatype_enum
                node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value.numpy(), value.dtype))
                continue
            resource = variables.get(id(value))
            name = names.of(Table(value, [*users.of(node.name)]) if resource is None else resource)
            if resource is None:
                self.tables.add(name)
            elif users.change(node.name):
                self.written.add(name)
            node.op = "Identity"
            node.attr["T"].type = tf.resource.as_datatype_enum
            node.input.append(self._node_for(name))

    def results_of(self, stacks: Sequence[Any], step: int) -> Any:
        """Those of one step, as the function returned them."""
        values = [tensor_of(x[step], spec.dtype) for x, spec in zip(stacks, self._result_specs)]
        return assemble(self.results, values)

    def _node_for(self, resource: str) -> str:
        return f"{resource}/handle"

    def graph_for(self, shapes: Sequence[Sequence[int | None]], caller: str) -> bytes:
        """Every graph declares all the model's variables, so that each finds them the same homes."""
        graph = tf.compat.v1.GraphDef()
        for name, resource in self.names.resources.items():
            if isinstance(resource, Table):
                declare_table(graph, self._node_for(name), name, resource, caller)
                continue
            node = graph.node.add(name=self._node_for(name), op="VarHandleOp")
            node.attr["shared_name"].s = name.encode()
            node.attr["dtype"].type = resource.dtype.as_datatype_enum
            node.attr["shape"].shape.CopyFrom(resource.shape.as_proto())
        graph.MergeFrom(self._graph)
        given = dict(zip(self.feeds, shapes))
        for node in graph.node:
            if node.name in given:
                node.attr["shape"].shape.CopyFrom(tf.TensorShape(given[node.name]).as_proto())
        return bytes(graph.SerializeToString(deterministic=True))
