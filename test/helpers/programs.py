"""Writes .mlir from NumPy values."""

import numpy as np
from definitions import instruction_sets
from harness import run, scratch

ELEMENTS = {"b": "i1", "f": "f{}", "i": "i{}", "u": "ui{}"}


def element_of(dtype):
    dtype = np.dtype(dtype)
    return ELEMENTS[dtype.kind].format(dtype.itemsize * 8)


def tensor_type(shape, dtype):
    """None is an open dimension."""
    return (
        "tensor<" + "".join(f"{'?' if n is None else n}x" for n in shape) + element_of(dtype) + ">"
    )


def function(arguments, lines, results):
    """`arguments` and `results` map names to types."""
    signature = ", ".join(f"%{name}: {type_}" for name, type_ in arguments.items())
    types = ", ".join(results.values())
    returned = ", ".join(f"%{name}" for name in results)
    body = "\n".join(f"  {line}" for line in [*lines, f"return {returned} : {types}"])
    return f"func.func @main({signature}) -> ({types}) {{\n{body}\n}}\n"


def run_on_each_set(program, feeds, sets=()):
    """Yields each instruction set, by default of all that this machine has, and its fetches."""
    path = scratch(".mlir", program)
    for name in sets or instruction_sets():
        yield name, run(path, f"--instruction-set={name}", feeds=feeds)


def to_bf16(values):
    """The nearest to their f32, with ties to even. NumPy has no bf16, so the result is an f32."""
    values = np.asarray(values, np.float32)
    bits = values.view(np.uint32).astype(np.int64)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16
    return np.where(np.isnan(values), values, rounded.astype(np.uint32).view(np.float32))
