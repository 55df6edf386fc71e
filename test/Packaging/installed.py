# The installed tree works wherever it is moved to, and its examples build against it.
# RUN: %python %s

import re
import shutil

from harness import Cluster, assert_mentions, free_address, tool
from installation import PREFIX, ROOT, WORK, example, outside

# Nothing leads back to where it was built or installed.
for path in [*PREFIX.glob("lib/cmake/DTF/*"), *PREFIX.glob("lib/pkgconfig/*")]:
    assert "build/" not in path.read_text(), path
for path in [*PREFIX.glob("bin/*"), *PREFIX.glob("lib/*.so")]:
    assert "build/" not in tool("llvm-readelf", "--dynamic", path).stdout, path

# The libraries export what their headers declare, and nothing else.
for name, headers in [("compiler", "Compiler Graph Mlir"), ("runtime", "Runtime")]:
    text = "".join((PREFIX / f"include/dtf-c/{each}.h").read_text() for each in headers.split())
    exported = tool("llvm-nm", "-Dj", "--defined-only", PREFIX / f"lib/libdtf-{name}.so").stdout
    assert set(exported.split()) == set(re.findall(r"\b(dtf_\w+)\(", text)), exported
assert not re.search("LLVM|MLIR", tool("ldd", PREFIX / "lib/libdtf-runtime.so").stdout)

program = PREFIX / "share/doc/dtf/examples/two_losses.mlir"
cluster = f"--cluster={Cluster(ps=1, worker=2).file}"
assert outside(PREFIX / "bin/dtf-run", program, cluster, "--steps=200") == "x = 110\n"

found = {"PKG_CONFIG_PATH": str(PREFIX / "lib/pkgconfig")}
flags = outside("pkg-config", "--cflags", "--libs", "dtf-compiler", "dtf-runtime", **found).split()
strict = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
outside("gcc", "-std=c99", *strict, example("embed-c") / "main.c", *flags, "-o", "c-user")
assert outside("./c-user", LD_LIBRARY_PATH=str(PREFIX / "lib")) == "squares = 1 4 9\n"

# dtf is built with Clang, and its users need not be.
source = example("embed-cpp")
settings = {"CXX": "g++", "CXXFLAGS": " ".join(strict), "CMAKE_PREFIX_PATH": str(PREFIX)}
outside("cmake", "-GNinja", "-S", source, "-B", "cpp", **settings)
outside("cmake", "--build", "cpp")
said = outside("cpp/embed-cpp", free_address(), free_address())
assert_mentions(said, "total = 14 16\n", "the device function made that /job:ps")

# A tool of one's own gets the dialect and the passes.
outside(
    "cmake",
    "-GNinja",
    "-S",
    ROOT / "test/Packaging/Inputs/own-opt",
    "-B",
    "opt",
    CMAKE_PREFIX_PATH=str(PREFIX),
)
outside("cmake", "--build", "opt")
said = outside("opt/own-opt", program, f"--dtf-partition-pipeline={cluster[2:]}", "--cse")
assert_mentions(said, "dtf.send", "dtf.recv")

# Without the compiler, a project that needs it is told so.
for path in PREFIX.glob("lib/cmake/DTF/DTFCompiler*"):
    path.unlink()
shutil.rmtree(WORK / "cpp")
assert_mentions(
    outside("cmake", "-GNinja", "-S", source, "-B", "cpp", status=1, **settings),
    "component Compiler is not installed",
)
