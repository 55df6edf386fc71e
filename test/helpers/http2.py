"""Just enough of a gRPC client to send one message without dtf's own code."""

import socket
import struct


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def connect(address):
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host.strip("[]"), int(port)), timeout=60)


def call(address, method, message, ends=True, wants_trailers=False, encoding=None):
    """Returns the answer's first message. Without one, None, or the block of headers that ends it."""
    headers = {
        ":method": "POST",
        ":scheme": "http",
        ":path": method,
        ":authority": address,
        "content-type": "application/grpc",
        "te": "trailers",
    }
    if encoding:
        headers["grpc-encoding"] = encoding
    block = b"".join(
        bytes([0, len(k), *k.encode(), len(v), *v.encode()]) for k, v in headers.items()
    )
    data = struct.pack(">BI", bool(encoding), len(message)) + message
    with connect(address) as peer, peer.makefile("rb") as replies:
        peer.sendall(
            b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
            + frame(4, 0, 0)
            + frame(1, 4, 1, block)
            + b"".join(frame(0, 0, 1, data[at : at + 16000]) for at in range(0, len(data), 16000))
            + frame(0, ends, 1)
        )
        while head := replies.read(9):
            kind, flags = head[3:5]
            payload = replies.read(int.from_bytes(head[:3], "big"))
            if kind == 0 and payload:
                return payload[5:]
            if wants_trailers and kind == 1 and flags & 1:
                return payload
            if kind in (3, 7) or (kind in (0, 1) and flags & 1):
                break
    return None
