"""Compares dtf-run with results that TensorFlow recorded.

A recording is a graph of many cases, each under a name scope, and arrays called `feed TENSOR` and
`fetch TENSOR`. A result whose name says `rough` went through 16-bit floats. A result that depends on
inexact inputs also has `slack TENSOR`: how far each element moves when those are a little off. That
allows for the rounding in a long sum whose terms cancel, in just the elements where they do.
"""

import numpy as np
from harness import run, scratch

# The relative error of any element, and the absolute one of an element that has slack. The inputs
# are near 1, and the second stands for the rounding of the values on the way.
TOLERANCES = {"rough": (2**-6, 2**-9), "float32": (4e-6, 8e-6), "float64": (1e-13, 2e-14)}


def difference(name, got, wanted, slack):
    if got.shape != wanted.shape or (got.dtype != wanted.dtype and wanted.dtype.kind != "S"):
        return f"{name} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}"
    same = got == wanted
    if wanted.dtype.kind == "f":
        is_rough = "rough" in name or wanted.dtype == np.float16
        relative, absolute = TOLERANCES["rough" if is_rough else wanted.dtype.name]
        # TensorFlow flushes subnormal numbers to zero.
        absolute = np.finfo(wanted.dtype).tiny if slack is None else absolute + slack.astype(float)
        got, wanted = got.astype(float), wanted.astype(float)
        with np.errstate(invalid="ignore"):
            is_near = abs(got - wanted) <= relative * abs(wanted) + absolute
        same = same | (is_near & np.isfinite(wanted)) | (np.isnan(got) & np.isnan(wanted))
    if np.all(same):
        return None
    at = tuple(np.argwhere(~same)[0])
    return f"{name}{list(map(int, at))} is {got[at]}, not {wanted[at]}"


def differences(graph, arrays):
    path = scratch(".pb", graph)

    def compare(scope):
        feeds, fetches = (
            {
                key.split()[1]: value
                for key, value in arrays.items()
                if key.startswith(f"{role} {scope}")
            }
            for role in ("feed", "fetch")
        )
        results = run(path, *(f"--fetch={name}" for name in fetches), feeds=feeds)
        return [
            text
            for name, wanted in fetches.items()
            if (text := difference(name, results[name], wanted, arrays.get(f"slack {name}")))
        ]

    def search(scopes):
        """One error ends a whole run, so the cases are then tried apart."""
        problems = []
        for scope in scopes:
            try:
                problems += compare(scope)
            except AssertionError as error:
                problems.append(f"{scope} failed: {str(error).split('gave', 1)[-1][:600]}")
        return problems

    try:
        return compare("")
    except AssertionError as error:
        scopes = {key.split()[1].split("/")[0] + "/" for key in arrays if key.startswith("fetch")}
        return search(sorted(scopes)) or [f"together: {str(error)[-600:]}"]
