"""Times 10^8 turns of a chaotic recurrence in dtf and in C, as whole processes."""

import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import TOOLS, median_seconds, verdict

TURNS = 10**8
HERE = Path(__file__).resolve().parent


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        native, bundle = Path(folder, "loop"), Path(folder, "loop.dtfb")
        subprocess.run(
            ["clang-22", "-O3", "-march=native", HERE / "scalar_loop.c", "-o", native], check=True
        )
        subprocess.run([TOOLS / "dtf-compile", HERE / "scalar_loop.mlir", "-o", bundle], check=True)
        in_c, expected = median_seconds(native, str(TURNS))
        in_dtf, actual = median_seconds(TOOLS / "dtf-run", bundle, f"--feed=turns={TURNS}")
    if float(actual.split("=")[1]) != float(expected):
        sys.exit(f"dtf gives {actual.strip()}, but C gives {expected.strip()}")
    print(f"C: {in_c:.3f} s, dtf: {in_dtf:.3f} s")
    return 0 if verdict("dtf against C", in_dtf / in_c, 2, "times") else 1


if __name__ == "__main__":
    sys.exit(main())
