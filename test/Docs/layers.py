# Each folder of lib/ and include/dtf includes only what the table in docs/design.md allows it.
# RUN: %python %s

import re

from manual import ROOT

ROW = re.compile(r"^\| `(\w+)` \|[^|]*\|([^|;]*)[^|]*\| (yes|no) \|$", re.M)
rows = ROW.findall((ROOT / "docs/design.md").read_text())
direct = {folder: re.findall(r"\w+", needs) for folder, needs, _ in rows}
with_mlir = {folder for folder, _, uses in rows if uses == "yes"}
TREES = [ROOT / "lib", ROOT / "include/dtf"]


def allowed(folder, above=()):
    assert folder not in above, f"a cycle: {above}"
    return {folder}.union(*(allowed(each, (*above, folder)) for each in direct[folder]))


def folder_of(path):
    return next((path.relative_to(t).parts[0] for t in TREES if path.is_relative_to(t)), None)


def faults_in(path, text):
    own = folder_of(path)
    for name in re.findall(r'^#?include [<"]([^>"]+)', text, re.M):
        if re.match(r"(mlir|llvm|lld)(-c)?/", name):
            is_fine = own in with_mlir
        elif re.match(r"dtf/\w+/", name):
            is_fine = name.split("/")[1] in allowed(own)
        else:
            # The headers in lib/ are private to their folder.
            is_fine = folder_of((path.parent / name).resolve()) == own
        if not is_fine:
            yield f"{path.relative_to(ROOT)} includes {name}"


for name in ("dtf/Driver/Commands.h", "../Support/Private.h", "mlir/IR/Value.h"):
    assert list(faults_in(ROOT / "lib/Runtime/A.cpp", f'#include "{name}"')), name

folders = {path.name for tree in TREES for path in tree.iterdir() if path.is_dir()}
assert folders == direct.keys(), folders ^ direct.keys()
for folder in folders - with_mlir:
    assert not allowed(folder) & with_mlir, folder
sources = [
    path for tree in TREES for path in tree.rglob("*") if path.suffix in (".cpp", ".h", ".td")
]
faults = [fault for path in sources for fault in faults_in(path, path.read_text())]
assert sources and not faults, "\n".join(faults)
