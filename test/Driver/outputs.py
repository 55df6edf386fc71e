# An output replaces its file whole or not at all, and never one of the command's inputs.
# RUN: %python %s %S/..

import io
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import PATIENCE, assert_mentions, tool

TESTS = Path(sys.argv[1]).resolve()
folder = tempfile.TemporaryDirectory()
os.chdir(folder.name)
Path("p.mlir").write_text(
    """
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = dtf.neg %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
"""
)
np.save("x.npy", np.ones(3))
np.savez("x.npz", x=np.ones(3))
Path("c.json").write_text('{"worker": [{}]}')
Path("rules").write_text("on /cpu:0")
shutil.copytree(TESTS / "Import/Inputs/models/saved2", "model")
shutil.copytree(TESTS / "Driver/Inputs", "old")
Path("words").write_text("cat\n")
Path("g.pbtxt").write_text(
    """
node { name: 't' op: 'HashTableV2' attr { key: 'key_dtype' value { type: DT_STRING } }
       attr { key: 'value_dtype' value { type: DT_INT64 } } }
node { name: 'path' op: 'Const'
       attr { key: 'value' value { tensor { dtype: DT_STRING string_val: 'words' } } } }
node { name: 'fill' op: 'InitializeTableFromTextFileV2' input: ['t', 'path']
       attr { key: 'key_index' value { i: -2 } } attr { key: 'value_index' value { i: -1 } } }
"""
)
os.symlink("p.mlir", "soft")
os.link("p.mlir", "hard")
RUN = ["dtf-run", "p.mlir", "--feed=x=x.npy"]
COMPILE = ["dtf-compile", "p.mlir", "--cpu=portable"]


def all_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


before = all_files()
for command in [
    [*RUN, "--output=p.mlir"],
    [*RUN, "--output=soft"],
    [*RUN, "--trace=model/../hard"],
    [*RUN, "--output=x.npy"],
    ["dtf-run", "soft", "--feed=x.npz", "--output=x.npz"],
    [*RUN, "--cluster=c.json", "--trace=c.json"],
    [*RUN, "--placement-rules=rules", "--output=rules"],
    [*RUN, "--restore=old/version-1-job", "--output=old/version-1-job/checkpoint"],
    [
        *RUN,
        "--restore=old/version-1-job/model.ckpt-3",
        "--trace=old/version-1-job/model.ckpt-3.index",
    ],
    ["dtf-run", "old/version-1-job.mlir", "--output=old/version-1-job.weights.npz"],
    ["dtf-run", "--calibrate", "--cluster=c.json", "--output=c.json"],
    [*COMPILE, "-o", "p.mlir"],
    [*COMPILE, "-o", "new", "--ptx=soft"],
    ["dtf-compile", "-", "-o", "p.mlir"],
    ["dtf-compile", "model", "-o", "model/saved_model.pb"],
    ["dtf-compile", "model", "-o", "model/variables/variables.index"],
    ["dtf-translate", "--import-tensorflow", "model", "-o", "model/assets/words.txt"],
    ["dtf-translate", "--inspect", "model", "-o", "model/saved_model.pb"],
    ["dtf-run", "g.pbtxt", "--target=fill", "--output=words"],
    ["dtf-compile", "g.pbtxt", "--target=fill", "--cpu=portable", "-o", "words"],
    ["dtf-translate", "--import-tensorflow", "g.pbtxt", "--target=fill", "-o", "words"],
    ["dtf-opt", "p.mlir", "-o", "hard"],
    ["dtf-opt", "p.mlir", "--dtf-place=cluster=c.json", "-o", "c.json"],
]:
    with open("p.mlir") as program:
        assert_mentions(tool(*command, status=1, stdin=program).stderr, "would replace the input")
for command in [*RUN, "--output=new", "--trace=./new"], [*COMPILE, "-o", "n.dot", "--plan=n.dot"]:
    assert_mentions(tool(*command, status=1).stderr, "the same file")
assert all_files() == before


def forbid_large_files():
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50))


tool(*COMPILE, "-o", "p.dtfb")
RUN[1] = "p.dtfb"
Path("real").mkdir()
os.symlink("real/out", "link.dot")
OUT = Path("real/out")
for command in [
    [*RUN, "--output=link.dot"],
    [*RUN, "--trace=link.dot"],
    [*COMPILE, "-o", "link.dot"],
    [*COMPILE, "--plan=link.dot"],
    ["dtf-translate", "--inspect", "model", "-o", "link.dot"],
    ["dtf-opt", "p.mlir", "-o", "link.dot"],
]:
    OUT.write_text("old")
    OUT.chmod(0o640)
    tool(*command, status=1, preexec_fn=forbid_large_files)
    assert OUT.read_text() == "old" and os.listdir("real") == ["out"], command
    with OUT.open() as reader:
        tool(*command, umask=0)
        assert reader.read() == "old" != OUT.read_text(errors="replace"), command
    assert OUT.stat().st_mode & 0o777 == 0o640 and os.path.islink("link.dot"), command

OUT.unlink()
tool(*RUN, "--output=link.dot", umask=0o027)
assert OUT.stat().st_mode & 0o777 == 0o640
if os.geteuid() == 0:
    os.chown(OUT, 54321, 54322)
    tool(*RUN, "--output=link.dot")
    assert (OUT.stat().st_uid, OUT.stat().st_gid) == (54321, 54322)
tool(*RUN, "--output=" + "n" * 255)

# Streams are written where they stand.
with open("log", "ab") as log:
    log.write(b"first")
    log.flush()
    subprocess.run([*RUN, "--output=/dev/stdout"], stdout=log, check=True, timeout=PATIENCE)
assert Path("log").read_bytes().startswith(b"firstPK")
os.mkfifo("pipe")
with subprocess.Popen([*RUN, "--output=pipe"]):
    assert np.load(io.BytesIO(Path("pipe").read_bytes()))["y"].tolist() == [-1] * 3
assert_mentions(tool(*RUN, "--output=/dev/full", status=1).stderr, "No space left")
