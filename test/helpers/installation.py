"""A copy of what `cmake --install` gave when the tests were built, moved out of the checkout."""

import os
import shutil
import tempfile
from pathlib import Path

from harness import tool

ROOT = Path(__file__).resolve().parents[2]

_folder = tempfile.TemporaryDirectory()
WORK = Path(_folder.name)
PREFIX = shutil.copytree(ROOT / "build/test/installed", WORK / "moved", symlinks=True)
ENVIRONMENT = {"PATH": os.defpath, "CC": "clang-22", "CXX": "clang++-22", "DTF_CACHE_DIR": ""}


def outside(*command, status=0, **settings):
    """Runs a command that knows nothing of the checkout, and returns what it has printed."""
    result = tool(*command, status=status, cwd=WORK, env=ENVIRONMENT | settings)
    return result.stdout if status == 0 else result.stderr


def example(name):
    return shutil.copytree(PREFIX / "share/doc/dtf/examples" / name, WORK / name)
