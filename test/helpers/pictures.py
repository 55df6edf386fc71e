"""Writes PNGs of every kind, which no encoder at hand does."""

import random
import struct
import zlib

# By the kind's number: grey, colour, palette, and the first two with alpha.
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}


def chunk(name: bytes, contents: bytes) -> bytes:
    checksum = zlib.crc32(name + contents)
    return struct.pack(">I", len(contents)) + name + contents + struct.pack(">I", checksum)


def png_of(kind: int, depth: int, has_clear_colour: bool = False) -> bytes:
    """Three rows of five pixels. The first is black, which is also the colour that is clear."""
    width, height, chance = 5, 3, random.Random(kind * depth)
    row_bytes = (width * CHANNELS[kind] * depth + 7) // 8
    rows = [bytes(row_bytes), *(chance.randbytes(row_bytes) for _ in range(height - 1))]
    chunks = [chunk(b"IHDR", struct.pack(">IIBB3x", width, height, depth, kind))]
    if kind == 3:
        chunks.append(chunk(b"PLTE", chance.randbytes(3 << depth)))
    if has_clear_colour:
        chunks.append(chunk(b"tRNS", bytes(2 * CHANNELS[kind])))
    chunks.append(chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows))))
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks) + chunk(b"IEND", b"")
