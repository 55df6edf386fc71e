# An instruction that does not fit the contract is refused at load, by name. But a bundle of version 1
# may have the notes that its author put on ops.
# RUN: %python %s %S/../Driver/Inputs/version-1.dtfb

import hashlib
import sys
from pathlib import Path

from harness import assert_mentions, scratch, tool

HEADER_BYTES = 44
# In program.proto: a bundle's entries, their tasks, partitions, bodies and instructions, and then
# the blocks and instructions of a loop.
PATH = [2, 7, 2, 2, 2, 7, 2]
released = Path(sys.argv[1]).read_bytes()


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def take_varint(data):
    size = next(i for i, byte in enumerate(data) if byte < 128) + 1
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[:size])), data[size:]


def field(number, contents):
    return varint(number << 3 | 2) + varint(len(contents)) + contents


def append_to_launches(message, path, more):
    """Of a field or a key that comes twice, the last counts."""
    if not path:
        return message + more * message.startswith(field(1, b"launch"))
    result = b""
    while message:
        tag, message = take_varint(message)
        number, message = take_varint(message)
        if tag & 7 == 0:
            result += varint(tag) + varint(number)
            continue
        contents, message = message[:number], message[number:]
        if tag >> 3 == path[0]:
            contents = append_to_launches(contents, path[1:], more)
        result += field(tag >> 3, contents)
    return result


def run_with(more, status):
    payload = append_to_launches(released[HEADER_BYTES:], PATH, more)
    assert (payload != released[HEADER_BYTES:]) == bool(more)
    bundle = scratch(".dtfb", released[:12] + hashlib.sha256(payload).digest() + payload)
    return tool("dtf-run", bundle, "--feed=x=[[1,2],[3,4]]", status=status)


def text_attribute(name):
    return field(6, field(1, name) + field(2, field(2, b"text")))


assert run_with(text_attribute(b"note"), 0).stdout == run_with(b"", 0).stdout
assert_mentions(run_with(field(1, b"lunch"), 1).stderr, "no instruction 'lunch'", "later release")
assert_mentions(
    run_with(text_attribute(b"element_cost"), 1).stderr,
    "the attribute 'element_cost' of the instruction 'launch' must be one integer, but is [\"text\"]",
    "on /job:localhost",
)
