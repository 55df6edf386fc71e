# A job's folder has one writer, loses nothing of worth, and is resumed from whatever it has.
# RUN: %python %s

import math
import resource
import shutil
import subprocess
from pathlib import Path

from counting import FOREVER, await_steps, await_words, contents, counter, job, program, saved
from harness import assert_mentions, run, tool
from training import finish, folder, steps_saved

COUNT = counter("v")
EVERY_10 = "--checkpoint-steps=10"
TRAINED = folder()
job(COUNT, TRAINED, "--stop-at-step=50", EVERY_10)
assert steps_saved(TRAINED) == [10, 20, 30, 40, 50]


def copy():
    return Path(shutil.copytree(TRAINED, folder()))


def data_of(logdir, step):
    return logdir / f"model.ckpt-{step}.data-00000-of-00001"


def step_once(logdir, *flags):
    job(COUNT, logdir, *flags)
    return saved("v", logdir)


# A finished job that is run again changes nothing.
before = contents(TRAINED)
assert_mentions(job(COUNT, TRAINED, "--stop-at-step=50", EVERY_10), "no step was taken")
assert contents(TRAINED) == before

# A second writer is refused until the first is dead.
first = subprocess.Popen(["dtf-run", COUNT, f"--logdir={(logdir := folder())}", FOREVER, EVERY_10])
try:
    await_steps(logdir)
    assert_mentions(job(COUNT, logdir, status=1), "another job is writing", str(logdir))
finally:
    first.kill()
    first.wait()
job(COUNT, logdir)
assert not list(logdir.glob("*.partial"))
assert len(list(logdir.glob("*.index"))) == len(list(logdir.glob("*.data-*")))

# The list may be lost, emptied, garbled or out of date.
for text in (
    None,
    "",
    "\0\0\0",
    'model_checkpoint_path: "model.ckpt-20"\n',
    'model_checkpoint_path: "gone"',
):
    logdir = copy()
    (logdir / "checkpoint").unlink()
    if text is not None:
        (logdir / "checkpoint").write_text(text)
    assert saved("v", logdir) == 50 and step_once(logdir) == 51

# A damaged checkpoint is passed over and left alone, and the next one at its step gets a new name.
for damage in (
    lambda logdir: data_of(logdir, 50).write_bytes(b"xx"),
    lambda logdir: data_of(logdir, 50).write_bytes(b"x" + data_of(logdir, 50).read_bytes()[1:]),
    lambda logdir: data_of(logdir, 50).unlink(),
    lambda logdir: (logdir / "model.ckpt-50.index").write_bytes(b""),
    lambda logdir: (logdir / "model.ckpt-50.index").unlink(),
):
    damage(logdir := copy())
    left = {path: path.read_bytes() for path in logdir.glob("model.ckpt-50.*")}
    assert_mentions(job(COUNT, logdir, "--steps=10"), "damaged", "ckpt-50", "restored", "ckpt-40")
    assert saved("v", logdir / "model.2.ckpt-50") == saved("v", logdir) == 50
    assert left.items() <= contents(logdir).items()

# A list that is cut short hides no checkpoint.
data_of(logdir := copy(), 50).unlink()
(logdir / "checkpoint").write_text('model_checkpoint_path: "model.ckpt-50"\n')
assert step_once(logdir) == 41

# Beside checkpoints of which none is whole, it does not start afresh.
for pattern in ("*.index", "*.data-*"):
    for path in (logdir := copy()).glob(pattern):
        path.unlink()
    assert_mentions(job(COUNT, logdir, status=1), "no checkpoint in", "is whole")
    (logdir / "checkpoint").unlink()
    assert_mentions(job(COUNT, logdir, status=1), "no checkpoint in", "is whole")

# Only what a job has written is removed.
logdir = copy()
others = {
    logdir / name: name.encode()
    for name in ("model.ckpt-10.meta", "model.ckpt-10.txt", "notes.partial", "model.ckpt-7.partial")
}
for path, text in others.items():
    path.write_bytes(text)
for path in list(logdir.glob("model.ckpt-20.*")):
    others[Path(shutil.copy(path, logdir / f"best{path.suffix}"))] = path.read_bytes()
job(COUNT, logdir, "--steps=60", EVERY_10, "--keep-checkpoints=1")
assert steps_saved(logdir) == [110] and not (logdir / "model.ckpt-10.index").exists()
assert others.items() <= contents(logdir).items()

# The last checkpoint before a divergence stays, also where one infinity is meant, and on a resume.
DIVERGING = program(
    """%value, %read = dtf.read %w : !f
%factor = dtf.constant dense<19.0> : !f
%next = dtf.mul %value, %factor : !f
dtf.assign %w, %next : !f
%infinity = dtf.constant dense<0x7F800000> : !f
dtf.assign %best, %infinity : !f""",
    w=1,
    best=0,
)
said = job(DIVERGING, logdir := folder(), "--steps=100", EVERY_10, "--keep-checkpoints=2")
assert_mentions(said, "NaNs or infinities", "model.ckpt-30 will be kept")
job(DIVERGING, logdir, "--steps=30", EVERY_10, "--keep-checkpoints=2")
assert steps_saved(logdir) == [0, 30, 120, 130]
assert 1e38 < saved("w", logdir / "model.ckpt-30") < math.inf

# --restore is obeyed or refused. The same command, started again, goes on from where it got to.
job(COUNT, other := folder(), "--steps=7")
FROM_OTHER = f"--restore={other}"
assert_mentions(job(COUNT, logdir := copy(), FROM_OTHER, status=1), "does not come from that")
assert step_once(logdir, FROM_OTHER, "--overwrite") == 8
assert [step_once(logdir := folder(), FROM_OTHER), step_once(logdir, FROM_OTHER)] == [8, 9]
shutil.rmtree(other)
assert step_once(logdir, FROM_OTHER) == 10
assert_mentions(job(COUNT, logdir, "--restore=nowhere", status=1), "no checkpoint 'nowhere'")
assert step_once(logdir, f"--restore={logdir}") == 11

# So does one that goes back to an earlier checkpoint, even if the list is lost.
logdir = copy()
back = [f"--restore={logdir}/model.ckpt-20", "--keep-checkpoints=4"]
assert [step_once(logdir, *back), step_once(logdir, *back)] == [21, 22]
(logdir / "checkpoint").unlink()
assert step_once(logdir, *back) == 23 and saved("v", logdir / "model.ckpt-20") == 20

# --init gives its values only to what is not restored, and may read what is.
COPYING = program(
    """%twin = dtf.variable "twin" : !f
%value, %read = dtf.read %v : !f
dtf.print "v"(%value : !f)""",
    more="""func.func @twin() {
  %v = dtf.variable "v" : !f
  %value, %read = dtf.read %v : !f
  dtf.print "init saw"(%value : !f)
  %zero = dtf.constant dense<0.0> : !f
  dtf.assign %v, %zero : !f
  return
}""",
    v=0,
)
said = tool("dtf-run", COPYING, f"--restore={TRAINED}", "--init=twin").stderr
assert_mentions(said, "init saw 50", "v 50")

# A disk that takes no more costs checkpoints, and neither the job nor its last steps.
process = subprocess.Popen(
    ["dtf-run", COUNT, f"--logdir={(logdir := folder())}", FOREVER, EVERY_10],
    stderr=subprocess.PIPE,
    text=True,
)


def limit_files(size):
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


try:
    await_steps(logdir)
    limit_files(3)
    await_words(process, "training goes on")
    stuck = max(steps_saved(logdir))
    assert saved("v", logdir / f"model.ckpt-{stuck}") == stuck
    limit_files(resource.RLIM_INFINITY)
    await_words(process, "saved again")
    limit_files(3)
    process.terminate()
    await_words(process, "trying again")
    limit_files(resource.RLIM_INFINITY)
    assert_mentions(finish(process, status=143), f"stopped at step {steps_saved(logdir)[-1]};")
finally:
    process.kill()
assert saved("v", logdir) == steps_saved(logdir)[-1] > stuck
assert not list(logdir.glob("*.partial"))

# On a disk with room for three checkpoints, the oldest makes way.
if not subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
    large = "tensor<75000xf32>"
    ballast = f"""%ballast = dtf.variable "ballast" : {large}
%zeros = dtf.constant dense<0.0> : {large}
dtf.assign %ballast, %zeros : {large}"""
    source = program("dtf.assign_add %v, %one : !f", init=ballast, v=0)
    (disk := folder()).mkdir()
    script = (
        'mount -t tmpfs -o size=1m none "$0" && dtf-run "$@" --logdir="$0" && cat "$0/checkpoint"'
    )
    listed = tool("unshare", "--mount", "sh", "-c", script, disk, source, "--steps=100", EVERY_10)
    assert listed.stdout.count("all_model") == 3 and "ckpt-100" in listed.stdout

# A folder of the first release is resumed, and its checkpoint is recognised as a job's.
OLD = Path(__file__).parent.parent / "Driver" / "Inputs"
logdir = Path(shutil.copytree(OLD / "version-1-job", folder()))
got = run(str(OLD / "version-1-job.mlir"), f"--logdir={logdir}", "--keep-checkpoints=1")
assert list(got["total"]) == [16, 20, 24] and len(list(logdir.glob("*.index"))) == 1
