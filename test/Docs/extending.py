# The page's example of an op is quoted from the sources, and no pass knows that op by name.
# RUN: %python %s

import re

from manual import ROOT, blocks_of

sources = {
    str(path.relative_to(ROOT)): path.read_text()
    for tree in ("lib", "include")
    for path in (ROOT / tree).rglob("*")
    if path.suffix in (".cpp", ".def", ".h", ".td")
}
quotes = blocks_of("docs/extending.md", "tablegen", "cpp")
assert len(quotes) >= 3
for block in quotes:
    assert any(block.text.strip() in text for text in sources.values()), block.text

linked = set(re.findall(r"\]\(\.\./([^)]+)\)", (ROOT / "docs/extending.md").read_text()))
# A front end's use of an op is no part of adding it.
naming = {name for name, text in sources.items() if "TopKOp" in text and "/Import/" not in name}
assert "lib/Dialect/MathOps.cpp" in naming and naming <= linked, naming - linked
