"""Writes .mlir from NumPy values."""

import numpy as np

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
