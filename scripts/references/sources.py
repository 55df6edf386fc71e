"""Reads TableGen's records, and writes Markdown."""

import json
import re
import subprocess
import textwrap
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "include" / "dtf"
LLVM = Path("/usr/lib/llvm-22")
NOTICE = "`scripts/write_references.py` generates this page from the `.td` files."

Record = dict[str, Any]


def position(record: Record) -> tuple[str, int]:
    file, line = record["!locs"][0].split(":")
    return file, int(line)


def records_in(source: Path) -> dict[str, Record]:
    includes = ["-I", str(SOURCES.parent), "-I", str(LLVM / "include")]
    command = [str(LLVM / "bin/llvm-tblgen"), "--dump-json", *includes, str(source)]
    records: dict[str, Record] = json.loads(subprocess.check_output(command))
    return records


def instances(records: dict[str, Record], kind: str) -> list[Record]:
    return sorted((records[name] for name in records["!instanceof"].get(kind, [])), key=position)


def flat(text: str | None) -> str:
    return " ".join((text or "").split())


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(
        f"| {' | '.join(x.replace('|', chr(92) + '|') for x in row)} |\n" for row in lines
    )


def wrapped(text: str, first: str = "") -> str:
    """One paragraph, or with `first` one item of a list. No line breaks within code or a link."""
    joined = re.sub(r"`[^`]*`|\[[^]]*\]\([^)]*\)", lambda x: x[0].replace(" ", "\0"), flat(text))
    lines = textwrap.fill(
        joined,
        100,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return lines.replace("\0", " ") + "\n"


def prose(text: str) -> str:
    """A description's paragraphs and lists. A star outside code is no emphasis."""
    text = re.sub(r"(`[^`]*`)|\*", lambda x: x[1] or "\\*", text)
    blocks = []
    for paragraph in filter(str.strip, re.split(r"\n\s*\n", text)):
        lead, *items = re.split(r"^\s*- ", paragraph, flags=re.M)
        blocks += [wrapped(lead)] if lead.strip() else []
        blocks += ["".join(wrapped(item, "- ") for item in items)] if items else []
    return "\n".join(blocks)
