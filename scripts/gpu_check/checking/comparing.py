"""Compares a GPU's results with the CPU's."""

import re
from typing import Any

import numpy as np

# That of f32 is below the typical error of a product in TF32, which is 3e-4.
TOLERANCES = {"bf16": 3e-2, "f16": 4e-3, "f32": 1e-4, "f64": 1e-11}


def difference(name: str, got: Any, want: Any, tolerance: float) -> str:
    """Says what is wrong, if anything."""
    if got.shape != want.shape or got.dtype != want.dtype:
        return f"{name} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    same = got == want
    if want.dtype.kind == "f":
        # An element near 0 may be the difference of typical ones, and then has their error. The
        # zeros of a ReLU do not say what is typical.
        sizes = np.abs(want[np.isfinite(want) & (want != 0)].astype(float))
        slack = tolerance * (float(np.median(sizes)) if sizes.size else 0)
        same = np.isclose(got.astype(float), want.astype(float), tolerance, slack + 1e-37, True)
    places = np.argwhere(~np.asarray(same))
    if len(places) == 0:
        return ""
    at = tuple(int(i) for i in places[0])
    return (
        f"{name}{list(at)} is {got[at]!s}, not {want[at]!s} ({len(places)} of {want.size} differ)"
    )


def without_device(message: str) -> str:
    return re.sub(r"device:[CG]PU:\d+", "", message).strip()
