"""Writes .mlir from NumPy values."""

from pathlib import Path

import numpy as np
from harness import scratch, tool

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


def bundles(program):
    """Compiles the text for each instruction set that this machine has."""
    flags = Path("/proc/cpuinfo").read_text().split()
    for cpu, flag in [("portable", "sse2"), ("avx2", "avx2"), ("avx512", "avx512bw")]:
        if flag in flags:
            bundle = scratch(".dtfb")
            tool("dtf-compile", scratch(".mlir", program), f"--cpu={cpu}", "-o", bundle)
            yield cpu, bundle
