"""Compares dtf-run with results that TensorFlow recorded.

A recording is a graph of many cases, each under a name scope, and arrays called `feed TENSOR` and
`fetch TENSOR`. A result whose name says `rough` went through 16-bit floats.
"""

import numpy as np
from harness import run, scratch


def difference(name, got, wanted):
    if got.shape != wanted.shape or (got.dtype != wanted.dtype and wanted.dtype.kind != "S"):
        return f"{name} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}"
    same = got == wanted
    if wanted.dtype.kind == "f":
        tolerance = 4e-2 if "rough" in name else 2e-4 if wanted.dtype == np.float32 else 1e-6
        got, wanted = got.astype(float), wanted.astype(float)
        scale = np.abs(wanted[np.abs(wanted) < 1e30]).max(initial=0.1)
        same = np.isclose(got, wanted, tolerance, tolerance * scale, equal_nan=True)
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
            if (text := difference(name, results[name], wanted))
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
