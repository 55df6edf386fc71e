"""Packs dtf-run, its libraries and the scripts that run the checks."""

import gzip
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from .stamps import digest, identity, refresh

LAUNCHER = '''#!/usr/bin/env python3
"""Checks and times dtf on this machine's GPU. --help says more."""

import sys

sys.dont_write_bytecode = True
from checking.main import main

sys.exit(main())
'''


def pack_scripts(folder: Path) -> None:
    shutil.rmtree(folder / "checking", ignore_errors=True)
    shutil.copytree(
        Path(__file__).with_name("checking"),
        folder / "checking",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    (folder / "check.py").write_text(LAUNCHER)
    (folder / "check.py").chmod(0o755)


def pack_runtime(program: Path, folder: Path) -> list[str]:
    """Returns what was out of date."""
    needed = subprocess.check_output(["ldd", program], text=True)
    libraries = sorted(map(Path, re.findall(r"(/\S+) \(0x", needed)))

    def archive_libraries(file: Path) -> None:
        with tarfile.open(file, "w:gz", compresslevel=3, dereference=True) as archive:
            for path in libraries:
                is_libc = re.match(r"(ld-linux|lib(c|m|dl|rt|pthread|resolv)\.so)", path.name)
                archive.add(path, f"{'lib/libc' if is_libc else 'lib'}/{path.name}")

    code = program.read_bytes()
    made = {
        "dtf-run": refresh(
            folder / "dtf-run.gz", digest(code), lambda to: to.write_bytes(gzip.compress(code, 3))
        ),
        "its libraries": refresh(
            folder / "libraries.tar.gz", digest(*map(identity, libraries)), archive_libraries
        ),
    }
    return [name for name, is_new in made.items() if is_new]
