"""Runs clang-tidy on each source file, unless it has passed with the same contents before."""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
VERDICTS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dtf-tidy"
TIDY = "clang-tidy-22"


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=BUILD, check=True, capture_output=True, text=True).stdout


def inputs_by_object() -> dict[str, list[Path]]:
    """The files that each object was compiled from, as Ninja recorded them."""
    inputs: dict[str, list[Path]] = {}
    current: list[Path] = []
    for line in output_of("ninja", "-t", "deps").splitlines():
        if line.startswith(" "):
            current.append(BUILD / line.strip())
        elif line:
            current = inputs.setdefault(line.split(":")[0], [])
    return inputs


@functools.cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def passes(source: str, key: str) -> bool:
    verdict = VERDICTS / key
    if verdict.exists():
        return True
    command = [TIDY, "--quiet", "-p", str(BUILD), source]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        verdict.touch()
    else:
        print(result.stdout or result.stderr, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    VERDICTS.mkdir(parents=True, exist_ok=True)
    inputs = inputs_by_object()
    # What a precompiled header holds is not among the inputs of the files that use it.
    precompiled = [path for name in inputs if name.endswith(".pch") for path in inputs[name]]
    settings = output_of(TIDY, "--version").splitlines()[0].encode() + digest_of(
        ROOT / ".clang-tidy"
    )
    keys: dict[str, str] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        # A unity file is generated too, but includes our sources.
        if Path(entry["file"]).is_relative_to(BUILD) and "/Unity/" not in entry["file"]:
            continue
        # The fuzzer compiles sources again that the libraries have already.
        if "/fuzz-compiler.dir/" in entry["file"]:
            continue
        words = entry["command"].split()
        output = words[words.index("-o") + 1]
        # What only the wheels hold is compiled by scripts/package, which may not have run.
        if output not in inputs and output.startswith("CMakeFiles/"):
            continue
        paths = inputs[output] + (precompiled if "-include-pch" in words else [])
        contents = b"".join(digest_of(path) for path in paths if path.suffix != ".pch")
        keys[entry["file"]] = hashlib.sha256(
            settings + entry["command"].encode() + contents
        ).hexdigest()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(passes, keys, keys.values()))) else 1


if __name__ == "__main__":
    sys.exit(main())
