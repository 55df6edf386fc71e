# dtf-run needs the compiler only for source that it has not seen.
# RUN: %python %s

import os
import shutil
import tempfile
from pathlib import Path

from harness import assert_mentions, scratch, tool

binary = Path(shutil.which("dtf-run"))
library = binary.parent.parent / "lib" / "libdtf-compiler.so"
assert not any(name in tool("ldd", binary).stdout for name in ("MLIR", "LLVM", "dtf-compiler"))
exported = [
    line.split()[-1]
    for line in tool("llvm-nm", "-D", "--defined-only", library).stdout.splitlines()
]
assert exported and all(name.startswith("dtf_") for name in exported), exported

TEXT = "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {\n  %y = dtf.OP %x : tensor<?xf32>\n  return %y : tensor<?xf32>\n}"
program = scratch(".mlir", TEXT.replace("OP", "neg"))

with tempfile.TemporaryDirectory() as folder:
    (Path(folder) / "bin").mkdir()
    alone = shutil.copy(binary, Path(folder) / "bin")
    tool("dtf-compile", program, "-o", bundle := scratch(".dtfb"))
    assert tool(alone, bundle, "--feed=x=[1,2]").stdout == "y = [-1, -2]\n"
    assert_mentions(tool(alone, program, status=1).stderr, "libdtf-compiler.so", "not a bundle")

with tempfile.TemporaryDirectory() as cache:

    def loads_compiler(feed, expected):
        env = {**os.environ, "DTF_CACHE_DIR": cache, "LD_DEBUG": "files"}
        result = tool("dtf-run", program, f"--feed=x={feed}", "--log-device-placement", env=env)
        assert result.stdout == f"y = {expected}\n" and "y: (dtf." in result.stderr
        return "libdtf-compiler" in result.stderr

    assert loads_compiler("[1]", "[-1]")
    # Another shape is no reason to compile again, but other contents and a damaged entry are.
    assert not loads_compiler("[1,2,3]", "[-1, -2, -3]")
    (entry,) = Path(cache).iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    assert loads_compiler("[1]", "[-1]")
    Path(program).write_text(TEXT.replace("OP", "sqrt"))
    assert loads_compiler("[4]", "[2]") and not loads_compiler("[9]", "[3]")
