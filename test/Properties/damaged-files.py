# No damage to an input file crashes a tool.
# RUN: %python %s %S

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
from harness import PATIENCE, scratch, tool

inputs = Path(sys.argv[1]).parent / "Import" / "Inputs"
program = scratch(
    ".mlir", "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {\n  return %x : tensor<?xf32>\n}"
)
tool("dtf-compile", program, "-o", bundle := scratch(".dtfb"))
np.save(npy := scratch(".npy"), np.arange(5.0))
np.savez_compressed(npz := scratch(".npz"), x=np.arange(5.0))


def compile_graph(path):
    selection = ["--fetch=y", "--target=train"]
    return ["dtf-compile", path, *selection, "--cpu=portable", "-o", scratch("")]


USES = [
    (bundle, lambda path: ["dtf-run", path, "--feed=x=[1]"]),
    (npy, lambda path: ["dtf-run", bundle, f"--feed=x={path}"]),
    (npz, lambda path: ["dtf-run", bundle, f"--feed={path}"]),
    (inputs / "frames.pb", compile_graph),
    (inputs / "functions.pb", compile_graph),
]

for seed in range(int(sys.argv[2]) if sys.argv[2:] else 15):
    chance = random.Random(seed)
    for original, command in USES:
        data = bytearray(Path(original).read_bytes())
        for _ in range(chance.randrange(1, 3)):
            data[chance.randrange(len(data))] = chance.choice(
                [0, 1, 2, 3, 49, 127, chance.randrange(256)]
            )
        if chance.random() < 0.1:
            del data[chance.randrange(len(data)) :]
        result = subprocess.run(
            command(scratch(Path(original).suffix, bytes(data))),
            capture_output=True,
            timeout=PATIENCE,
        )
        assert result.returncode == 0 or (result.returncode == 1 and b"error" in result.stderr), (
            seed,
            original,
            result,
        )
