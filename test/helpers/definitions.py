"""Reads the tables of element types and instruction sets."""

import functools
import re
import subprocess
from pathlib import Path

from harness import PATIENCE

ROOT = Path(__file__).resolve().parents[2]


def rows(table):
    """Each is its macro and its columns, without quotes."""
    text = (ROOT / "include/dtf/Support" / table).read_text()
    return [
        (macro, *(column.strip().strip('"') for column in columns.split(",")))
        for macro, columns in re.findall(r"^(DTF_\w+)\((.*?)[,)]$", text, re.M)
    ]


def all_instruction_sets():
    return [row[2] for row in rows("InstructionSets.def")]


@functools.cache
def instruction_sets():
    """Those that dtf-run accepts on this machine."""

    def is_accepted(name):
        command = ["dtf-run", f"--instruction-set={name}", "--version"]
        return subprocess.run(command, capture_output=True, timeout=PATIENCE).returncode == 0

    found = list(filter(is_accepted, all_instruction_sets()))
    assert "portable" in found, found
    return found
