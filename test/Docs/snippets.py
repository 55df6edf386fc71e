# On every page, the links lead somewhere, the MLIR parses, and the tools accept the command lines.
# RUN: %python %s

import os
import re
import shlex
import subprocess

from harness import scratch, tool
from manual import FENCE, PAGES, ROOT, blocks_of


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def check_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / (path or page.name)
        assert target.exists(), f"{page.name} links to {path}"
        assert not anchor or anchor in anchors_of(target), f"{page.name} links to {path}#{anchor}"
        yield


def check_mlir(page):
    # Its examples come from a test of their own.
    for block in blocks_of(page, "mlir") if page.name != "dialect.md" else []:
        is_whole = re.search(r"^(func\.func|module)", block.text, re.M)
        text = block.text if is_whole else f"func.func @f() {{\n{block.text}return\n}}"
        aliases = set(re.findall(r"!\w+\b(?![.\w])", text)) - set(re.findall(r"(!\w+) =", text))
        text = "".join(f"{alias} = tensor<f32>\n" for alias in aliases) + text
        text += "}" * (text.count("{") - text.count("}"))
        result = subprocess.run(["dtf-opt", scratch(".mlir", text)], capture_output=True, text=True)
        # The parser looks for the values that a fragment takes for granted only at the end.
        errors = re.findall(r"error: (.*)", result.stderr)
        is_excused = not is_whole and errors and all("undeclared SSA" in each for each in errors)
        assert result.returncode == 0 or is_excused, f"{page.name}:\n{result.stderr}"
        yield


def check_commands(page):
    for block in blocks_of(page, "sh"):
        for line in block.text.replace("\\\n", "").splitlines():
            if command := re.search(r"\bdtf-(run|serve|compile|translate) [^#|&>]*", line):
                words = shlex.split(re.sub(r"\$\w+", "0", command[0]).replace("...", ""))
                # A tool checks its flags in order, and stops at this one.
                tool(*words, "--version", cwd=os.path.dirname(scratch("")))
                yield


# The manifests cannot be applied here, but their arguments can be checked.
for manifest, name in [("tfjob", "dtf-run"), ("serve", "dtf-serve")]:
    arguments = re.findall(r"^ +- (--.*)", (ROOT / f"deploy/{manifest}.yaml").read_text(), re.M)
    assert arguments
    tool(name, *arguments, "--version")

for check in (check_links, check_mlir, check_commands):
    assert len([None for page in PAGES for _ in check(page)]) >= 5, check

# The index has every page, and some test follows each guide.
index = (ROOT / "docs/README.md").read_text()
assert all(f"({page.name})" in index for page in ROOT.glob("docs/*.md") if page.name != "README.md")
tests = "".join(
    path.read_text()
    for folder in ("Docs", "Keras", "Long")
    for path in (ROOT / "test" / folder).glob("*.*")
)
guides = re.findall(r"\]\((.*)\)", index.split("## ")[1])
assert len(guides) > 5 and all(f"docs/{name}" in tests for name in guides), guides
