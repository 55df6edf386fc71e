# Each mistake on a command line ends with its exit status, and a message that names the thing.
# RUN: %python %s

from pathlib import Path

import numpy as np
from harness import Cluster, assert_mentions, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """
func.func @main(%input: tensor<?x2xi32>) -> (tensor<?x2xi32>, !dtf.token) {
  %negated = dtf.neg %input : tensor<?x2xi32>
  %shown = dtf.print "ran"
  return %negated, %shown : tensor<?x2xi32>, !dtf.token
}
""",
)
NO_MAIN = scratch(".mlir", "func.func @a() {\n return\n}\nfunc.func @b() {\n return\n}")
FEED = "--feed=input=[[1,2]]"
cluster = Cluster(ps=1, worker=2)
CLUSTER = f"--cluster={cluster.file}"
tool("dtf-compile", PROGRAM, "-o", bundle := scratch(".dtfb"))
stored = Path(bundle).read_bytes()
np.save(floats := scratch(".npy"), np.full((1, 2), 0.5))
open_cluster = scratch(".json", '{"ps": ["0.0.0.0:1"]}')
gpu_cluster = scratch(".json", '{"worker": [{"gpus": 1}]}')

for status, command, words in [
    (2, ["dtf-run"], ["a program is missing"]),
    (2, ["dtf-run", PROGRAM, "--stepz=2"], ["--stepz", "--steps"]),
    (2, ["dtf-run", PROGRAM, "--steps=0"], ["--steps"]),
    (2, ["dtf-run", PROGRAM, "--transport=pigeon"], ["pigeon"]),
    (2, ["dtf-run", PROGRAM, "--serve"], ["--serve takes no program"]),
    (2, ["dtf-run", PROGRAM, CLUSTER, cluster.connect()], ["--connect"]),
    (2, ["dtf-opt", PROGRAM, "--dtf-plaice"], ["--dtf-plaice"]),
    (2, ["dtf-compile", PROGRAM], ["nothing to do"]),
    (2, ["dtf-compile", PROGRAM, "--plan=plan.gif"], ["plan.gif"]),
    (2, ["dtf-run", PROGRAM, "--memory-limit=512"], ["at least 1M", "512M"]),
    (2, ["dtf-translate", PROGRAM], ["--import-tensorflow"]),
    (1, ["dtf-run", "absent.mlir"], ["absent.mlir"]),
    (1, ["dtf-opt", "absent.mlir"], ["absent.mlir"]),
    (1, ["dtf-run", scratch(".pb")], ["is empty"]),
    (1, ["dtf-run", scratch(".pb", b"\x0a\xff\x01\x00"), "--fetch=y"], ["damaged"]),
    (1, ["dtf-run", scratch(".mlir", "func.func @main( {")], [".mlir:1:", "error"]),
    (1, ["dtf-run", scratch(".mlir", "// nothing")], ["no public function"]),
    (1, ["dtf-run", NO_MAIN], ["no entry 'main'", "a, b"]),
    (1, ["dtf-run", scratch(".dtfb", stored[:-1])], [".dtfb"]),
    (1, ["dtf-run", PROGRAM], ["no value is fed", "'input' (i32[?, 2])"]),
    (1, ["dtf-run", PROGRAM, FEED, FEED], ["'input' is fed twice"]),
    (1, ["dtf-run", PROGRAM, "--feed=inptu=1"], ["'inptu'", "did you mean 'input'"]),
    (1, ["dtf-run", PROGRAM, "--feed=input=[1,2]"], ["'input'", "i32[?, 2]", "i32[2]"]),
    (1, ["dtf-run", PROGRAM, f"--feed=input={floats}"], ["'input'", "f64", "i32"]),
    (1, ["dtf-run", PROGRAM, "--feed=input=absent.npy"], ["'input'", "absent.npy"]),
    (1, ["dtf-run", PROGRAM, FEED, "--fetch=negate"], ["did you mean 'negated'"]),
    (1, ["dtf-run", PROGRAM, FEED, "--output=absent/out.npz"], ["absent/out.npz"]),
    (1, ["dtf-run", bundle, FEED, "--fetch=other"], ["no fetch 'other'", "negated"]),
    (1, ["dtf-run", bundle, FEED, "--target=other"], ["no target 'other'"]),
    (1, ["dtf-run", bundle, FEED, "--fetch=negated"], ["also runs the target 'shown'"]),
    (1, ["dtf-run", bundle, FEED, "--entry=other"], ["no entry 'other'", "main"]),
    (1, ["dtf-run", PROGRAM, "--job_name=ps"], ["--cluster"]),
    (1, ["dtf-run", PROGRAM, CLUSTER, "--task_index=1"], ["--job_name"]),
    (1, ["dtf-run", "--serve"], ["--cluster"]),
    (1, ["dtf-run", "--serve", CLUSTER], ["--job_name"]),
    (1, ["dtf-run", "--serve", CLUSTER, "--job_name=worker"], ["--task_index"]),
    (1, ["dtf-run", "--serve", CLUSTER, "--job_name=chief"], ["'chief'", "ps, worker"]),
    (1, ["dtf-run", "--serve", f"--cluster={open_cluster}"], ["0.0.0.0:1", "--insecure"]),
    (1, ["dtf-run", "--serve", f"--cluster={gpu_cluster}"], ["no address"]),
    (1, ["dtf-run", PROGRAM, "--remap-device=/job:a"], ["FROM=TO"]),
    (1, ["dtf-run", PROGRAM, "--remap-device=/job:a/tsak:0=/job:b"], ["/job:a/tsak:0", "^"]),
    (1, ["dtf-run", PROGRAM, "--replica-setter=fair"], ["'fair'", "round-robin"]),
    (
        1,
        ["dtf-run", PROGRAM, f"--placement-rules={scratch('', 'kind x')}"],
        ["line 1", "on DEVICE"],
    ),
    (1, ["dtf-run", PROGRAM, f"--placement-rules={scratch('', 'sort x')}"], ["'sort'"]),
    (1, ["dtf-run", PROGRAM, f"--placement-rules={scratch('', 'name [ on /cpu:0')}"], ["glob"]),
    (1, ["dtf-compile", bundle, "-o", scratch("")], ["a bundle already"]),
    (1, ["dtf-compile", PROGRAM, "--cpu=z80", "-o", bundle], ["z80"]),
    (1, ["dtf-compile", PROGRAM, "--gpu-arch=sm_70", "-o", bundle], ["sm_80 or later", "sm_70"]),
    (1, ["dtf-compile", PROGRAM, f"--ptx={scratch('')}", "-o", bundle], ["no PTX", "--gpu-arch"]),
    (1, ["dtf-compile", PROGRAM, "--explain=negate"], ["did you mean 'negated'"]),
    (1, ["dtf-opt", PROGRAM, "--dtf-place=task=chief:0"], ["'chief'"]),
]:
    result = tool(*command, status=status)
    assert_mentions(result.stderr, *words)
    assert "ran\n" not in result.stderr and result.stdout == "", command

# A compilation that fails leaves the old bundle alone.
assert Path(bundle).read_bytes() == stored
