"""Measures compiling and running a chain of elementwise ops, which must cost in proportion."""

import os
import sys
import tempfile
from pathlib import Path

from measuring import TOOLS, median_seconds, verdict

VECTOR = "tensor<4xf32>"


def chain(length: int) -> str:
    lines = [f"func.func @main(%v0: {VECTOR}) -> {VECTOR} {{"]
    for i in range(length):
        # The constants differ, so that no two stretches of the chain share their code.
        lines.append(f"%c{i} = dtf.constant dense<{1 + i / 1e6:.6f}> : {VECTOR}")
        op = (f"add %v{i}, %c{i}", f"tanh %v{i}", f"mul %v{i}, %c{i}")[i % 3]
        lines.append(f"%v{i + 1} = dtf.{op} : {VECTOR}")
    return "\n".join([*lines, f"return %v{length} : {VECTOR}", "}"])


def main() -> int:
    os.environ["DTF_CACHE_DIR"] = ""
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for length in (3000, 30000):
            (path := Path(folder, "chain.mlir")).write_text(chain(length))
            seconds.append(
                median_seconds(TOOLS / "dtf-run", path, "--feed=v0=[1,2,3,4]", repeats=1)[0]
            )
    met = [
        verdict("30,000 ops", seconds[1], 60, "s"),
        verdict("over the time for 3,000", seconds[1] / seconds[0], 12, "times"),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
