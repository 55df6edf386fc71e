"""The script's end of the private channel to its task. lib/Compat/Script/Messages.h describes it."""

from __future__ import annotations

import array
import socket
import struct
from typing import Any, Iterable

import numpy as np
import tensorflow.compat.v1 as tf

from dtf._tensors import ELEMENTS, bytes_of

_HEADER, _TENSOR, _SIZE = struct.Struct("<QQII"), struct.Struct("<IIQ"), struct.Struct("<Q")
# By rank, up to NumPy's highest.
_DIMS = [struct.Struct(f"<{rank}q") for rank in range(65)]
_STRING = ELEMENTS.index("string") + 1
_DTYPES = [None, *(np.dtype(tf.as_dtype(name).as_numpy_dtype) for name in ELEMENTS)]
_NUMBERS = {dtype: number for number, dtype in enumerate(_DTYPES) if 0 < number != _STRING}


def encode(number: int, text: bytes, values: Iterable[Any]) -> bytes:
    """Raises TypeError for an array whose elements dtf does not have."""
    parts = [b"", text]
    for value in values:
        element = _NUMBERS.get(value.dtype)
        if element:
            data = value.tobytes()
        elif value.dtype.kind in "OSU":
            texts = map(bytes_of, value.ravel().tolist())
            element, data = _STRING, b"".join([_SIZE.pack(len(each)) + each for each in texts])
        elif value.dtype.name in ELEMENTS:
            element = ELEMENTS.index(value.dtype.name) + 1
            data = value.astype(_DTYPES[element]).tobytes()
        else:
            raise TypeError(f"dtf has no element type for {value.dtype}")
        rank = value.ndim
        parts += _TENSOR.pack(element, rank, len(data)) + _DIMS[rank].pack(*value.shape), data
    size = _HEADER.size + sum(map(len, parts))
    parts[0] = _HEADER.pack(size, number, len(text), len(parts) // 2 - 1)
    return b"".join(parts)


def _decode_strings(data: bytes, start: int, end: int) -> list[bytes]:
    texts = []
    while start < end:
        first = start + _SIZE.size
        start = first + _SIZE.unpack_from(data, start)[0]
        texts.append(data[first:start])
    return texts


def decode(data: bytes) -> tuple[int, bytes, list[Any]]:
    """As in TensorFlow, a tensor of rank 0 becomes a NumPy scalar, or bytes."""
    _, number, text_size, count = _HEADER.unpack_from(data)
    position = _HEADER.size + text_size
    text, values = data[_HEADER.size : position], []
    for _ in range(count):
        element, rank, size = _TENSOR.unpack_from(data, position)
        shape = _DIMS[rank].unpack_from(data, position + _TENSOR.size)
        start = position + _TENSOR.size + _SIZE.size * rank
        position = start + size
        value: Any
        if element == _STRING:
            texts = _decode_strings(data, start, position)
            value = np.array(texts, object).reshape(shape) if rank else texts[0]
        else:
            value = np.ndarray(shape, _DTYPES[element], data, start)
            value = value.copy() if rank else value[()]
        values.append(value)
    return number, text, values


def receive(line: socket.socket) -> bytes:
    """One whole message. Raises ConnectionError if the task has closed the line."""
    parts = [line.recv(1 << 16)]
    size = len(parts[0])
    # Each message is sent at once, so its header never comes in pieces.
    total = _SIZE.unpack_from(parts[0])[0] if size >= _SIZE.size else _HEADER.size
    while size < total:
        parts.append(line.recv(total - size, socket.MSG_WAITALL))
        if not parts[-1]:
            raise ConnectionError("the task has ended")
        size += len(parts[-1])
    return b"".join(parts)


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """Whatever default timeout the script has set, they block."""
    pair = socket.socketpair()
    for end in pair:
        end.setblocking(True)
    return pair


def open_line(channel: socket.socket) -> socket.socket:
    own, theirs = socket_pair()
    with theirs:
        rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [theirs.fileno()])
        channel.sendmsg([b"\0"], [rights], socket.MSG_NOSIGNAL)
    return own


def accept_line(channel: socket.socket) -> socket.socket | None:
    """Waits for the next line that the task opens. None once the task has ended."""
    numbers = array.array("i")
    while not numbers:
        room = socket.CMSG_SPACE(numbers.itemsize)
        data, notes, _, _ = channel.recvmsg(1, room, socket.MSG_CMSG_CLOEXEC)
        if not data:
            return None
        for _, _, descriptors in notes:
            numbers.frombytes(descriptors)
    line = socket.socket(fileno=numbers[0])
    line.setblocking(True)
    return line
