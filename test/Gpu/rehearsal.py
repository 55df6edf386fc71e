# scripts/gpu-check packs a folder that passes on the stand-in, and that reports the faults planted
# there. ptxas takes each of its kernels for both architectures, without spilling registers.
# RUN: %python %s %S/../../scripts/gpu-check %build/bin

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import PATIENCE, assert_mentions, scratch, tool

parent = tempfile.TemporaryDirectory()
HOME = Path(parent.name)
FOLDER, OUTPUT, CALLS = HOME / "packed", HOME / "output", HOME / "calls"
CHECK = [sys.executable, FOLDER / "check.py", OUTPUT]


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)


# Copies of the tools, which this test changes, and a Toolkit whose ptxas keeps a log for each case.
for file in ("bin/dtf-run", "bin/dtf-compile", "lib/libdtf-compiler.so"):
    (HOME / file).parent.mkdir(exist_ok=True)
    shutil.copy(Path(sys.argv[2]).parent / file, HOME / file)
TOOLKIT, REAL_TOOLKIT = HOME / "toolkit", Path(os.environ["CUDA_HOME"])
script(
    TOOLKIT / "bin/ptxas",
    f"""# This one spills in any case, and is slow to optimize.
    [[ $PWD = */many_operands ]] && quickly=-O1
    exec {REAL_TOOLKIT}/bin/ptxas -v $quickly "$@" 2>> {CALLS}/${{PWD##*/}}""",
)
(TOOLKIT / "nvvm").symlink_to(REAL_TOOLKIT / "nvvm")


def pack(*flags):
    """Returns what it said, and the cases for which ptxas ran."""
    shutil.rmtree(CALLS, ignore_errors=True)
    CALLS.mkdir()
    command = [sys.argv[1], "--small", f"--bin={HOME / 'bin'}", FOLDER, *flags]
    environment = {**os.environ, "CUDA_HOME": str(TOOLKIT)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, {log.name for log in CALLS.iterdir()}


def report():
    return json.loads((OUTPUT / "report.json").read_text())


def statuses(phase):
    return {name: outcome["status"] for name, outcome in report()["phases"][phase].items()}


def check(phases, only, *flags, status, **settings):
    command = [*CHECK, f"--phases={phases}", f"--only={only}", *flags]
    environment = {**os.environ, **settings}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def unpacked(case, file):
    return gzip.decompress((FOLDER / "cases" / case / f"{file}.gz").read_bytes())


_, assembled = pack()
assert {"rows", "epilogues_bf16", "transformer_train"} < assembled
for name in assembled - {"many_operands"}:
    log = (CALLS / name).read_text()
    assert set(re.findall(r"Compiling entry function .* for '(\w+)'", log)) == {"sm_80", "sm_90"}
    spills = re.findall(r"properties for (\w+)\n.* (\d+) bytes spill stores", log)
    assert len(spills) >= log.count("Compiling entry"), f"{name}:\n{log}"
    for kernel, spilled in spills:
        # Attention takes all the registers that it may, and is quicker for that in spite of a few.
        assert int(spilled) <= 64 * kernel.startswith("attend"), f"{kernel} spills {spilled} bytes"
# Steps take turns only where they overlap.
assert b"take_turn" in unpacked("pipeline", "cubins.dtfb")

# The stand-in refuses every cubin, which only the checks that have none can keep quiet about.
said = check("correctness,timing,bare", "*", f"--check-seconds={PATIENCE}", status=0)
assert_mentions(said, "rehearsal", "bare cuBLAS", "copy's bandwidth", "(dtf found it)")
assert_mentions(said, "PTX was compiled in place of a cubin")
assert sorted(os.listdir(OUTPUT)) == ["log.txt", "report.json", "summary.txt"]
for phase in ("correctness", "timing", "bare"):
    assert set(statuses(phase).values()) == {"passed"}, said
results, timings = (report()["phases"][phase] for phase in ("correctness", "timing"))
assert "notes" not in results["rows:ptx"] and len(results["rows"]["notes"]) == 1, said
assert results["convolutions_f16"]["gpus"][0]["convolutions"]["cudnn"] > 0
assert len(results["two_tasks"]["gpus"]) == 2 and "convolutions_f16:own" in results
assert all(outcome["times"]["dtf"] for outcome in timings.values())
assert "not replayed in timing" not in said, said

# A hang and a wrong kernel each cost only the checks that use them.
said = check(
    "correctness",
    "random_numbers,windows,bad_gather,products,loops",
    "--check-seconds=8",
    status=1,
    CUDA_STANDIN_HANG="random_uniform",
    CUDA_STANDIN_WRONG="pool_mean",
)
faults = {name: status for name, status in statuses("correctness").items() if status != "passed"}
assert faults == {"random_numbers": "hung", "windows": "wrong", "windows:own": "wrong"}, said
assert_mentions(said, "4 passed", "HUNG in correctness: random_numbers", "WRONG in correctness")

refusal = "cuGraphInstantiateWithFlags:1-1000000"
said = check("correctness,timing", "mlp_train", status=0, CUDA_STANDIN_REFUSE=refusal)
assert_mentions(said, "not replayed in correctness: mlp_train", "not replayed in timing: mlp_train")

said = check("correctness", "convolutions_f16", status=0, CUDA_STANDIN_CUDNN="0")
assert_mentions(said, "cuDNN: none", "1 skipped, 1 passed", "cuDNN computed nothing")

# Whatever is not reached says so: without a GPU, out of time, or after an interrupt.
said = check("correctness", "loops", status=3, CUDA_VISIBLE_DEVICES="")
assert_mentions(said, "GPUs: none", "NOT REACHED in correctness: loops")
check("correctness,timing", "matmul", "--seconds=0", status=3)
assert statuses("correctness") == statuses("timing") == {"matmul": "not reached"}
(OUTPUT / "report.json").unlink()
with subprocess.Popen(
    [
        *CHECK,
        "--only=products,random_numbers",
        "--phases=correctness",
        f"--check-seconds={PATIENCE}",
    ],
    env={**os.environ, "CUDA_STANDIN_HANG": "random_uniform"},
    stdout=subprocess.PIPE,
    text=True,
) as process:
    while not (OUTPUT / "report.json").exists() or "passed" not in statuses("correctness").values():
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    assert_mentions(process.communicate(timeout=PATIENCE)[0], "NOT REACHED in correctness: random")
assert (process.returncode, report()["state"]) == (3, "interrupted")

# The sanitizer's lines are worded as the real one's. With only a summary, it lets the program run.
for lines, status, outcome in (
    (["ERROR SUMMARY: 0 errors"], 0, "passed"),
    (["Invalid __global__ read of size 4 bytes", "ERROR SUMMARY: 1 error"], 1, "finding"),
    (["RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)"], 1, "finding"),
    (["Error: Device not supported", "ERROR SUMMARY: 2 errors"], 0, "cannot use this device"),
    (["Error: process didn't terminate successfully"], 1, "failed"),
):
    says = "".join(f'echo "========= {line}"\n' for line in ["COMPUTE-SANITIZER", *lines])
    script(TOOLKIT / "bin/compute-sanitizer", f'while [[ $1 = -* ]]; do shift; done; "$@"\n{says}')
    check("sanitizer", "bad_gather", status=status, PATH=f"{TOOLKIT}/bin:{os.environ['PATH']}")
    assert statuses("sanitizer") == {"memcheck bad_gather": outcome}, lines
check("sanitizer", "bad_gather", status=0, PATH=str(HOME), CUDA_HOME=str(HOME))
assert statuses("sanitizer") == {"memcheck bad_gather": "not installed"}

# A peer that does not start is reported with its own words.
script(HOME / "peers/jax.py", "raise ImportError('no jaxlib')")
said = check("jax", "matmul,stream", status=1, PYTHONPATH=str(HOME / "peers"))
assert_mentions(said, "FAILED in jax: matmul, stream", "no jaxlib")

# Packing again redoes only what is out of date.
assert_mentions(tool(sys.argv[1], HOME, status=2).stderr, "has not packed it")
for changed, flags, lines, cases in (
    (None, [], [], set()),
    ("bin/dtf-run", [], ["Packed anew: dtf-run"], set()),
    (
        "lib/libdtf-compiler.so",
        ["--only=loops"],
        ["Compiled: libraries, loops", "Left from an earlier compiler"],
        {"libraries", "loops"},
    ),
):
    if changed:
        with (HOME / changed).open("ab") as file:
            file.write(b"\0")
    said, assembled = pack(*flags)
    assert [re.sub(r": \d+ cases", "", line) for line in said.splitlines()[:-2]] == lines, said
    assert assembled == cases

# The tolerance of f32 does not pass TF32, and another message than the CPU's is wrong.
program, bundle = scratch(".mlir", unpacked("convolutions_f32", "program.mlir")), scratch(".dtfb")
tool("dtf-compile", program, "--tf32", "--gpus=1", "--cubins=false", "--cpu=portable", "-o", bundle)
(FOLDER / "cases/convolutions_f32/cubins.dtfb.gz").write_bytes(
    gzip.compress(Path(bundle).read_bytes())
)
case = FOLDER / "cases/bad_scatter/case.json"
case.write_text(json.dumps({**json.loads(case.read_text()), "error": "another message"}))
said = check("correctness", "convolutions_f32,bad_scatter,loops", status=1)
assert statuses("correctness") == {
    "loops": "passed",
    "bad_scatter": "wrong",
    "convolutions_f32": "wrong",
    "convolutions_f32:own": "wrong",
}, said
assert_mentions(said, "From an earlier compiler: bad_scatter, convolutions_f32")
