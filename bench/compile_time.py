"""Measures how soon a graph gives its first result: compiled afresh, and from the cache.

The arguments, if any, are those of dtf-run for a model of MobileNet's size.
"""

import os
import sys
import tempfile
from pathlib import Path

from measuring import TOOLS, median_seconds, verdict

SMALL = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "product" op: "MatMul" input: "x" input: "x" }
node { name: "bent" op: "Tanh" input: "product" }
node { name: "y" op: "Softmax" input: "bent" }
"""


def measure(name: str, arguments: list[str], limit: float) -> bool:
    os.environ["DTF_CACHE_DIR"] = ""
    fresh, _ = median_seconds(TOOLS / "dtf-run", *arguments)
    with tempfile.TemporaryDirectory() as os.environ["DTF_CACHE_DIR"]:
        cached, _ = median_seconds(TOOLS / "dtf-run", *arguments)
    return all(
        [
            verdict(f"{name}, compiled", fresh, limit, "s"),
            verdict(f"{name}, from the cache", cached, 0.15, "s"),
        ]
    )


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        (graph := Path(folder, "small.pbtxt")).write_text(SMALL)
        met = [measure("a small graph", [str(graph), "--feed=x=[[1,2],[3,4]]", "--fetch=y"], 0.5)]
    if sys.argv[1:]:
        met.append(measure("the model", sys.argv[1:], 5))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
