"""Shows where a program's work goes, without running it."""

from __future__ import annotations

import shutil
import subprocess
from typing import Any, Mapping

from dtf._library import decode
from dtf.compiler import FilePath, Names, Program, given_options, outputs_of


class Plan:
    """A notebook draws it if Graphviz is installed, and otherwise shows its explanation.

    Attributes:
        explanation: Each device's ops, memory and transfers, and the predicted time of a step.
        dot: The picture of the devices and their transfers, in Graphviz's language.
    """

    def __init__(self, explanation: str, dot: str) -> None:
        self.explanation, self.dot = explanation, dot

    def svg(self) -> str:
        """Draws the picture. It needs Graphviz's command `dot`."""
        if not shutil.which("dot"):
            raise FileNotFoundError("drawing a plan needs Graphviz, but 'dot' is not on the PATH")
        drawn = subprocess.run(
            ["dot", "-Tsvg"], input=self.dot.encode(), stdout=subprocess.PIPE, check=True
        )
        return decode(drawn.stdout)

    def __repr__(self) -> str:
        return self.explanation

    def _repr_svg_(self) -> str | None:
        return self.svg() if shutil.which("dot") else None


def plan(
    program: Program,
    *,
    cluster: Mapping[str, Any] | str | bytes | None = None,
    auto_place: str | None = None,
    hardware: FilePath | None = None,
    open_size: int | Names = None,
    entry: str | None = None,
    **options: Any,
) -> Plan:
    """Places a program on a cluster, which need not be running, and makes no code.

    Args:
        program, cluster, auto_place, hardware, entry: As for `compile`.
        open_size: What to take open dimensions to be: a number of rows, or "name=size".
        **options: The other options of `compile`.
    """
    named = given_options(
        cluster=cluster, auto_place=auto_place, hardware=hardware, open_size=open_size, entry=entry
    )
    wanted = {"cpu": "none", "explain": True, "plan": True, "reference_weights": True}
    explanation, dot = outputs_of(program, ["explanation", "plan"], {**named, **options, **wanted})
    return Plan(decode(explanation), decode(dot))
