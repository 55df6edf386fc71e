# The page's program prints what its comments say.
# RUN: %python %s

import re

from installation import PREFIX, WORK, outside
from manual import blocks_of

(program,) = blocks_of("docs/embedding.md", "cpp")
(WORK / "main.cpp").write_text(program.text)
libraries = [f"-L{PREFIX}/lib", "-ldtf-compiler", "-ldtf-runtime"]
outside("clang++-22", "-std=c++17", f"-I{PREFIX}/include", "main.cpp", *libraries)
printed = outside("./a.out", LD_LIBRARY_PATH=str(PREFIX / "lib"))
assert printed.splitlines() == re.findall(r"// prints (.*)", program.text), printed
