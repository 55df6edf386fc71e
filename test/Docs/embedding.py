# The page's programs print what their comments say.
# RUN: %python %s

import re
import sys

from installation import PREFIX, ROOT, WORK, outside
from manual import blocks_of

programs = blocks_of("docs/embedding.md", "cpp", "python")
assert len(programs) >= 2
for block in programs:
    if block.language == "python":
        settings = {"PYTHONPATH": str(ROOT / "python"), "DTF_RUN": str(PREFIX / "bin/dtf-run")}
        printed = outside(sys.executable, "-Bc", block.text, **settings)
    else:
        (WORK / "main.cpp").write_text(block.text)
        libraries = [f"-L{PREFIX}/lib", "-ldtf-compiler", "-ldtf-runtime"]
        outside("clang++-22", "-std=c++17", f"-I{PREFIX}/include", "main.cpp", *libraries)
        printed = outside("./a.out", LD_LIBRARY_PATH=str(PREFIX / "lib"))
    assert printed.splitlines() == re.findall(r"(?://|#) prints (.*)", block.text), printed
