# The wheel holds all of dtf that Python needs.
# RUN: %python %s

import shutil
import sys

from harness import assert_mentions, free_address
from installation import PREFIX, ROOT, WORK, example, outside

source = WORK / "source"
shutil.copytree(ROOT / "python", source / "python")
for name in ("CMakeLists.txt", "LICENSE", "README.md", "pyproject.toml", "setup.py"):
    shutil.copy(ROOT / name, source)
offline = ["--quiet", "--no-index", "--no-deps", "--no-cache-dir"]
outside(
    sys.executable,
    "-m",
    "pip",
    "wheel",
    *offline,
    "--no-build-isolation",
    source,
    DTF_PREFIX=str(PREFIX),
)
(wheel,) = WORK.glob("dtf-*-py3-none-linux_x86_64.whl")

main = example("embed-python") / "main.py"
for folder in (source, PREFIX):
    shutil.rmtree(folder)
outside(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", "venv")
python = WORK / "venv/bin/python"
outside(python, "-m", "pip", "install", *offline, wheel)
assert outside(python, main, free_address(), free_address()) == "slope 3.000, offset -2.000\n"
# dtf.Server needs the program too.
assert_mentions(
    outside(
        python,
        "-c",
        "import os, dtf._library as l; os.execl(l.find_program(), 'dtf-run', '--version')",
    ),
    "dtf-run " + wheel.name.split("-")[1],
)
