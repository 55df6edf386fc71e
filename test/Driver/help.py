# Every tool has a version, and a help that fits a screen, has examples, and is dtf's own.
# RUN: %python %s

import re

from harness import assert_mentions, tool

version = tool("dtf-run", "--version").stdout.split()[1]
assert re.fullmatch(r"\d+\.\d+\.\d+", version)
for name in ("dtf-run", "dtf-serve", "dtf-compile", "dtf-translate", "dtf-opt", "dtf-lsp-server"):
    assert tool(name, "--version").stdout == f"{name} {version}\n"
    text = tool(name, "--help").stdout
    lines = text.splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 100, text
    assert f"\nExamples:\n  {name} " in text and tool(name, "-h").stdout == text, text
    assert not re.search("--(mlir|x86|aarch64|color)|General options", text), text
    assert_mentions(tool(name, "--no-such-flag", status=2).stderr, "no-such-flag")

assert_mentions(tool("dtf-run", "--help=all").stdout, "--feed=", "--keep-checkpoints=", "--tls=")
assert_mentions(tool("dtf-compile", "--help=all").stdout, "--ptx=")
assert_mentions(tool("dtf-opt", "--help=all").stdout, "--mlir-print-ir-after-all")
assert_mentions(tool("dtf-opt", "--list-passes").stdout, "dtf-place", "canonicalize")
