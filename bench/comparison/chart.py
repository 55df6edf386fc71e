"""Draws each peer's time over dtf's."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def draw(speedups: dict[str, dict[str, float]], frameworks: list[str], path: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "dtf", "font.size": 9})
    figure = Figure(figsize=(8, 1.2 + 0.27 * len(speedups)), layout="constrained")
    axes = figure.subplots()
    for framework, marker in zip(frameworks, "oD^sv", strict=True):
        points = [
            (of[framework], row) for row, of in enumerate(speedups.values()) if framework in of
        ]
        if points:
            axes.scatter(*zip(*points, strict=True), marker=marker, label=framework, zorder=2)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    ticks = [1, 1.5, 2, 3, 5, 10, 20, 50, 100]
    axes.set_xticks(ticks, [str(tick) for tick in ticks])
    axes.minorticks_off()
    axes.set_xlabel("The peer's time over dtf's. To the right of the line, dtf is faster.")
    axes.set_yticks(range(len(speedups)), list(speedups))
    axes.invert_yaxis()
    axes.grid(color="0.9")
    axes.legend(loc="upper right")
    figure.savefig(path, metadata={"Date": None, "Creator": None})
