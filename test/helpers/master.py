"""Speaks TensorFlow's MasterService without TensorFlow."""

import http2
from training import fields


def field(number, value):
    def varint(n):
        return bytes([n]) if n < 128 else bytes([n & 127 | 128]) + varint(n >> 7)

    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def node(name, op, *inputs, **attributes):
    """A GraphDef of one node. Graphs merge by concatenation."""
    parts = [field(1, name.encode()), field(2, op.encode())]
    parts += [field(3, each.encode()) for each in inputs]
    parts += [
        field(5, field(1, key.encode()) + field(2, value)) for key, value in attributes.items()
    ]
    return field(1, b"".join(parts))


def call(address, method, request, **options):
    """Returns the answer's fields, or None if the call fails."""
    answer = http2.call(address, f"/tensorflow.MasterService/{method}", request, **options)
    return None if answer is None else fields(answer)


def open_session(address, graph):
    """Returns the field that names it in a request."""
    return field(1, call(address, "CreateSession", field(1, graph))[1][0])
