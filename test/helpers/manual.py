"""The manual's pages, and the blocks of code in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"(?:`([\w.]+\.\w+)`:\n\n)?^```(\w*)\n(.*?)^```$", re.M | re.S)


class Block(NamedTuple):
    # The name that the sentence before it ends in, as in "Save this as `a.mlir`:".
    file: str
    language: str
    text: str


def blocks_of(page, *languages):
    blocks = [Block(*found) for found in FENCE.findall((ROOT / page).read_text())]
    return [block for block in blocks if not languages or block.language in languages]
