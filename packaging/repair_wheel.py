"""repair_wheel.py WHEEL FOLDER: writes a wheel there that needs only the C and C++ runtime."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from auditwheel import policy
from auditwheel.libc import Libc
from auditwheel.main import main as auditwheel

RUNTIME = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")


def allow_only_the_runtime(scratch: Path) -> None:
    """The manylinux policies also count on zlib and others, and have no option not to."""
    policies = json.loads(policy._POLICY_JSON_MAP[Libc.GLIBC].read_text())
    for each in policies:
        each["lib_whitelist"] = list(filter(RUNTIME.match, each["lib_whitelist"]))
    policy._POLICY_JSON_MAP[Libc.GLIBC] = scratch / "policy.json"
    (scratch / "policy.json").write_text(json.dumps(policies))


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def add_licenses(tree: Path) -> None:
    """Those of the Debian packages whose libraries, or whose code, the wheel will hold."""
    needed = output_of("ldd", *tree.glob("dtf/bin/*"), *tree.glob("dtf/lib/*"))
    names = {
        name for name in re.findall(r"(\S+) => /(?:usr/)?lib", needed) if not RUNTIME.match(name)
    }
    owners = output_of("dpkg-query", "--search", *(f"*-linux-gnu/{name}" for name in names))
    packages = set(re.findall(r"^([^:\s]+):", owners, re.M))
    packages |= {"libhighwayhash-dev", "libleveldb-dev", "nlohmann-json3-dev"}
    if (tree / "dtf/lib/libdtf-compiler.so").exists():
        packages.add("llvm-22-dev")
    (folder,) = tree.glob("*.dist-info/licenses")
    for package in packages:
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / f"{package}.txt")
    # Those files refer to these by name.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")


def main() -> int:
    wheel, destination = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        output_of(sys.executable, "-m", "wheel", "unpack", wheel, "--dest", scratch)
        (tree,) = Path(scratch).iterdir()
        add_licenses(tree)
        output_of(sys.executable, "-m", "wheel", "pack", tree, "--dest-dir", scratch)
        (licensed,) = Path(scratch).glob("*.whl")
        allow_only_the_runtime(Path(scratch))
        sys.argv[1:] = ["repair", str(licensed), "--wheel-dir", destination]
        return int(auditwheel() or 0)


if __name__ == "__main__":
    sys.exit(main())
