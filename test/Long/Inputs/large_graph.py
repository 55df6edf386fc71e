"""Writes a frozen GraphDef of any size, with NumPy alone and in little memory.

The graph is a chain of `tanh(x @ weights)` from the feed `x` to the fetch `y`. Each layer has
WIDTH * WIDTH weights of 4 bytes, so the defaults give 3 GiB. FOLDER gets graph.pb, a value for the
feed in x.npy, and the result that it should give in y.npy.
"""

import argparse
from pathlib import Path

import numpy as np

BLOCK_BYTES = 1 << 20


def varint(value):
    value %= 1 << 64
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value >> 7)


def number(field, value):
    return varint(field << 3) + varint(value)


def nested(field, start, rest=0):
    """A field that holds `start`, and then `rest` bytes that the caller writes after it."""
    return varint(field << 3 | 2) + varint(len(start) + rest) + start


def shape(*sizes):
    return b"".join(nested(2, number(1, size)) for size in sizes)


def attribute(key, value, rest=0):
    return nested(5, nested(1, key.encode()) + nested(2, value, rest), rest)


def node(name, op, *inputs, attributes=b"", rest=0):
    fields = [(1, name), (2, op), *((3, each) for each in inputs)]
    start = b"".join(nested(field, text.encode()) for field, text in fields)
    start += attribute("T" if inputs else "dtype", number(6, 1))
    return nested(1, start + attributes, rest)


def write_weights(file, name, x, random):
    """Returns the product of `x` and the weights."""
    width = x.shape[1]
    size = width * width * 4
    tensor = number(1, 1) + nested(2, shape(width, width)) + nested(4, b"", size)
    value = attribute("value", nested(8, tensor, size), size)
    file.write(node(name, "Const", attributes=value, rest=size))
    product, rows = np.zeros_like(x), max(BLOCK_BYTES // (4 * width), 1)
    for first in range(0, width, rows):
        block = random.random((min(rows, width - first), width), np.float32)
        # A variance of 1 / width keeps the values from growing or dying out.
        block -= 0.5
        block *= (12 / width) ** 0.5
        file.write(block.data)
        product += np.einsum("ij,jk->ik", x[:, first : first + rows].astype(np.float32), block)
    return product


def write_graph(folder, width, layers, batch):
    random = np.random.default_rng(0)
    x = random.standard_normal((batch, width), np.float32)
    np.save(folder / "x.npy", x)
    x, last = x.astype(np.float64), "x"
    with open(folder / "graph.pb", "wb") as file:
        open_rows = attribute("shape", nested(7, shape(-1, width)))
        file.write(node("x", "Placeholder", attributes=open_rows))
        for layer in (f"layer_{index}" for index in range(layers)):
            x = np.tanh(write_weights(file, f"{layer}/weights", x, random))
            file.write(node(f"{layer}/product", "MatMul", last, f"{layer}/weights"))
            file.write(node(last := f"{layer}/tanh", "Tanh", f"{layer}/product"))
        file.write(node("y", "Identity", last) + nested(4, number(1, 1000)))
    np.save(folder / "y.npy", x.astype(np.float32))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--width", type=int, default=4096)
    parser.add_argument("--layers", type=int, default=48)
    parser.add_argument("--batch", type=int, default=1, help="the rows of x.npy")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    write_graph(options.folder, options.width, options.layers, options.batch)
