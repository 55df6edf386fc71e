"""Runs many ops on every instruction set, and compares their results with the wanted ones."""

import numpy as np
from definitions import instruction_sets
from harness import run, scratch


def type_of(array):
    element = {"float32": "f32", "float16": "f16", "float64": "f64", "uint8": "ui8"}
    element |= {"int8": "i8", "int32": "i32"}
    return f"tensor<{'x'.join([*map(str, array.shape), element[array.dtype.name]])}>"


class Program:
    """Many ops in one entry, so that it is compiled once."""

    def __init__(self):
        self.feeds, self.names, self.lines, self.wanted = {}, {}, [], []

    def add(self, text, operands, wanted, element=None):
        # An array that is given again is the same feed.
        names = [self.names.setdefault(id(x), f"x{len(self.names)}") for x in operands]
        self.feeds.update(zip(names, operands, strict=True))
        self.wanted.append(wanted.astype(element or operands[0].dtype))
        self.lines.append(
            f"%y{len(self.lines)} = {text.format(*('%' + name for name in names))} : "
            f"({', '.join(map(type_of, operands))}) -> {type_of(self.wanted[-1])}"
        )

    def check(self, *flags):
        arguments = ", ".join(f"%{name}: {type_of(x)}" for name, x in self.feeds.items())
        types = ", ".join(map(type_of, self.wanted))
        results = ", ".join(f"%y{i}" for i in range(len(self.lines)))
        body = "\n".join([*self.lines, f"return {results} : {types}"])
        path = scratch(".mlir", f"func.func @main({arguments}) -> ({types}) {{\n{body}\n}}")
        for name in instruction_sets():
            got = run(
                path, f"--instruction-set={name}", "--intra-op-threads=2", *flags, feeds=self.feeds
            )
            for i, wanted in enumerate(self.wanted):
                share = {"float16": 1e-2, "int32": 0}.get(wanted.dtype.name, 2e-5)
                tolerance = share * max(abs(wanted).max(), 1)
                np.testing.assert_allclose(
                    got[f"y{i}"], wanted, rtol=0, atol=tolerance, err_msg=f"{name}: {self.lines[i]}"
                )
