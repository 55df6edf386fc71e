"""Measures compiling and running many elementwise ops, which must cost in proportion."""

import os
import random
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from measuring import TOOLS, median_seconds, verdict

VECTOR = "tensor<?xf32>"
COSTLY = ["sin", "cos", "tan", "exp", "log", "tanh", "erf", "erfc", "asin", "sinh", "log1p"]


def with_constant(i: int, op: str, operand: str) -> str:
    """The constants differ, so that no two parts of the chain share their code."""
    return (
        f"%c{i} = dtf.constant dense<{1 + i / 1e6:.6f}> : tensor<f32>\n"
        f"%v{i + 1} = dtf.{op} {operand}, %c{i} : ({VECTOR}, tensor<f32>) -> {VECTOR}"
    )


def applied(i: int, op: str) -> str:
    return f"%v{i + 1} = dtf.{op} %v{i} : {VECTOR}"


def arithmetic(i: int) -> str:
    if i % 3 == 1:
        return applied(i, "tanh")
    return with_constant(i, "mul" if i % 3 else "add", f"%v{i}")


def series(i: int) -> str:
    """A sum of terms that each start from the input."""
    if i % 3 == 0:
        return with_constant(i, "mul", "%v0")
    if i % 3 == 1:
        return applied(i, random.choice(COSTLY))
    return f"%v{i + 1} = dtf.add %v{i}, %v{i - 2} : {VECTOR}"


KINDS: dict[str, Callable[[int], str]] = {
    "arithmetic": arithmetic,
    "sines and tangents": lambda i: applied(i, random.choice(["sin", "tan"])),
    "all costly functions": lambda i: applied(i, random.choice(COSTLY)),
    "a series": series,
}


def program(line: Callable[[int], str], length: int) -> str:
    head = f"func.func @main(%v0: {VECTOR}) -> {VECTOR} {{"
    return "\n".join([head, *map(line, range(length)), f"return %v{length} : {VECTOR}", "}"])


def main() -> int:
    os.environ["DTF_CACHE_DIR"] = ""
    random.seed(0)
    met = []
    with tempfile.TemporaryDirectory() as folder:
        for name, line in KINDS.items():
            seconds = []
            for length in (3000, 30000):
                (path := Path(folder, "chain.mlir")).write_text(program(line, length))
                seconds.append(
                    median_seconds(TOOLS / "dtf-run", path, "--feed=v0=[1,2,3,4]", repeats=1)[0]
                )
            met.append(verdict(f"30,000 ops of {name}", seconds[1], 30, "s"))
            met.append(verdict("over the time for 3,000", seconds[1] / seconds[0], 12, "times"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
