"""Writes programs whose constants are large enough to become parameters."""

import numpy as np
from harness import scratch, tool


def tensor(shape, dtype=np.float32):
    element = {"float32": "f32", "float64": "f64", "int32": "i32"}[np.dtype(dtype).name]
    return f"tensor<{'x'.join(map(str, [*shape, element]))}>"


def constant(name, value):
    contents = f'dense<"0x{value.tobytes().hex()}">'
    return f"  %{name} = dtf.constant {contents} : {tensor(value.shape, value.dtype)}\n"


def whole_numbers(rng, *shape, dtype=np.float32):
    """Their products are exact, in whatever order they are added."""
    return rng.integers(-3, 4, shape).astype(dtype)


def layers(weights, devices=None):
    """A chain of products, from the feed `x` to the fetch `y`."""
    types = [tensor(["?", size]) for size in [len(weights[0]), *(w.shape[1] for w in weights)]]
    text, last = f"func.func @main(%x: {types[0]}) -> {types[-1]} {{\n", "x"
    for i, w in enumerate(weights):
        name = "y" if i + 1 == len(weights) else f"h{i}"
        place = f' on "{devices[i]}"' if devices else ""
        text += constant(f"w{i}", w)
        text += f"  %{name} = dtf.matmul %{last}, %w{i}{place}"
        text += f" : ({types[i]}, {tensor(w.shape)}) -> {types[i + 1]}\n"
        last = name
    return scratch(".mlir", text + f"  return %y : {types[-1]}\n}}\n")


def compiled(program, *flags, to=None):
    tool("dtf-compile", program, "--cpu=native", *flags, "-o", bundle := to or scratch(".dtfb"))
    return str(bundle)
