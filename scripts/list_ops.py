"""Rewrites the table of supported ops in docs/tensorflow.md from the importer's converters."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "tensorflow.md"
# The importer handles these itself, as it orders the graph.
STRUCTURAL = "Placeholder PlaceholderV2 Switch RefSwitch Merge Enter Exit NextIteration"


def table() -> str:
    families = {"Structure": STRUCTURAL.split()}
    for source in sorted((ROOT / "lib" / "Import" / "Ops").glob("*.cpp")):
        lists = re.findall(r'table\.add\(\s*((?:"[^"]*"\s*)+)', source.read_text())
        families[source.stem] = " ".join(lists).replace('"', " ").split()
    rows = [f"| {family} | {' '.join(sorted(ops))} |\n" for family, ops in families.items()]
    return "| Family | Ops |\n|---|---|\n" + "".join(rows)


def main() -> int:
    old = PAGE.read_text()
    new = re.sub(r"\| Family \| Ops \|\n(\|.*\n)*", table(), old)
    if "--check" in sys.argv and new != old:
        sys.exit(f"{PAGE} is out of date; run scripts/list_ops.py")
    if new != old:
        PAGE.write_text(new)
    return 0


if __name__ == "__main__":
    sys.exit(main())
