"""Gives the Python package its own dtf-run and C libraries. pyproject.toml has the rest.

They come from the installed tree that DTF_PREFIX names, or else are built first.
"""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
NATIVE_FILES = ["bin/dtf-run", "lib/libdtf-compiler.so", "lib/libdtf-runtime.so"]


def install_into(prefix: str) -> str:
    if not (ROOT / "build" / "build.ninja").exists():
        subprocess.run(["cmake", "--preset", "default"], cwd=ROOT, check=True)
    jobs = str(len(os.sched_getaffinity(0)))
    subprocess.run(["cmake", "--build", "build", "--parallel", jobs], cwd=ROOT, check=True)
    subprocess.run(
        ["cmake", "--install", "build", "--strip", "--prefix", prefix], cwd=ROOT, check=True
    )
    return prefix


class BuildWithNativeFiles(build_py):
    def run(self) -> None:
        super().run()
        with tempfile.TemporaryDirectory() as scratch:
            prefix = os.environ.get("DTF_PREFIX") or install_into(scratch)
            for name in NATIVE_FILES:
                copy = Path(self.build_lib, "dtf", name)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(Path(prefix, name), copy)


def version() -> str:
    return str(re.findall(r"project\(dtf VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0])


setup(
    version=version(),
    cmdclass={"build_py": BuildWithNativeFiles},
    # The libraries are loaded through ctypes, so the wheel is for one platform but any Python.
    options={
        "bdist_wheel": {"plat_name": sysconfig.get_platform()},
        "build": {"build_base": "build/wheel"},
    },
)
