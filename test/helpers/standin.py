"""Runs programs on the stand-in for NVIDIA's driver, and reads what they asked of it."""

import contextlib
import json
import os
from collections import Counter
from pathlib import Path
from unittest import mock

import numpy as np
from harness import run, scratch, tool

ON_CPU = "--placement-rules=" + scratch(".rules", "on /cpu:0")


@contextlib.contextmanager
def driver(**settings):
    """Processes that start within it get these CUDA_STANDIN settings. Gives their log's reader."""
    log = scratch(".log")
    named = {f"CUDA_STANDIN_{name.upper()}": str(value) for name, value in settings.items()}
    with mock.patch.dict(os.environ, named, CUDA_STANDIN_LOG=log):
        yield lambda: Path(log).read_text().splitlines()


def calls_of(*arguments, **settings):
    with driver(**settings) as calls:
        tool("dtf-run", *arguments)
    return calls()


def kinds_of(calls):
    return Counter(call.split()[0] for call in calls)


def report_of(*arguments, **options):
    """Of the first GPU."""
    run(*arguments, f"--gpu-report={(report := scratch('.json'))}", **options)
    return json.loads(Path(report).read_text())["gpus"][0]


def assert_same(got, want, rtol=1e-4, atol=1e-6):
    assert got.keys() == want.keys()
    for name in want:
        np.testing.assert_allclose(got[name], want[name], rtol=rtol, atol=atol, err_msg=name)
