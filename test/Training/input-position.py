# A job that resumes neither repeats nor skips an element, whatever its stages held when it stopped.
# RUN: %python %s

import gzip
import re
from pathlib import Path

from harness import Cluster, assert_mentions, scratch, tool
from training import SETTER, finish, folder, start_worker

FILES = [
    scratch(".gz", gzip.compress("\n".join(map(str, range(i, 24, 3))).encode())) for i in range(3)
]

TEXT = """
!i = tensor<i64>
!text = tensor<!dtf.string>
!rows = tensor<?xi64>
!texts = !dtf.dataset<!text>
!numbers = !dtf.dataset<!i>
!batches = !dtf.dataset<!rows>
!iterator = !dtf.iterator<!rows>

func.func private @input() -> !batches {
  %files = dtf.constant dense<FILES> : tensor<3x!dtf.string>
  %two = dtf.constant dense<2> : !i
  %names = dtf.data.slices %files : (tensor<3x!dtf.string>) -> !texts
  %lines = dtf.data.interleave %names cycle 2 block 3 parallel : !texts {
  ^bb0(%name: !text):
    %own = dtf.data.lines %name compression "GZIP" : !text
    dtf.yield %own : !texts
  }
  %parsed = dtf.data.map %lines parallel 3 : (!texts) -> !numbers {
  ^bb0(%line: !text):
    %number = dtf.parse_number %line : (!text) -> !i
    dtf.yield %number : !i
  }
  %kept = dtf.data.cache %parsed : !numbers
  %mixed = dtf.data.shuffle %kept buffer 5 seed 7 : !numbers
  %epochs = dtf.data.repeat %mixed count 2 : !numbers
  %pairs = dtf.data.group %epochs : (!numbers) -> !batches {
  ^bb0(%x: !i):
    %parity = dtf.rem %x, %two : !i
    dtf.yield %parity : !i
  } size {
  ^bb0(%key: !i):
    dtf.yield %two : !i
  } reduce {
  ^bb0(%key: !i, %window: !numbers):
    %pair = dtf.data.batch %window size 2 : (!numbers) -> !batches
    dtf.yield %pair : !batches
  }
  %singles = dtf.data.unbatch %pairs : (!batches) -> !numbers
  %batches = dtf.data.batch %singles size 5 : (!numbers) -> !batches
  %early = dtf.data.prefetch %batches count 2 : !batches
  return %early : !batches
}

func.func @init() {
  %step = dtf.variable "global_step" : !i
  %zero = dtf.constant dense<0> : !i
  dtf.assign %step, %zero : !i
  return
}
LOCAL_INIT
func.func @main(%fault: !i) {
  %input = ITERATOR
  %batch, %taken = dtf.data.next %input : !iterator
  %step = dtf.variable "global_step" : !i
  %now, %read = dtf.read %step after(%taken) : !i
  %is_fine = dtf.compare ne %now, %fault : (!i, !i) -> tensor<i1>
  %checked = dtf.assert %is_fine, "the step is at fault" : tensor<i1>
  dtf.print "batch" (%batch : !rows) after(%checked)
  %one = dtf.constant dense<1> : !i
  dtf.assign_add %step, %one after(%checked) : !i
  return
}
""".replace("FILES", str(FILES).replace("'", '"'))

SELF_STARTING = TEXT.replace("LOCAL_INIT", "").replace(
    "ITERATOR",
    """dtf.data.pipeline "input" : !iterator {
    %dataset = func.call @input() : () -> !batches
    dtf.yield %dataset : !batches
  }""",
)
STARTED = TEXT.replace("ITERATOR", 'dtf.data.iterator "input" : !iterator').replace(
    "LOCAL_INIT",
    """func.func @local_init() {
  %input = dtf.data.iterator "input" : !iterator
  %dataset = call @input() : () -> !batches
  dtf.data.start %input, %dataset : !iterator, !batches
  return
}""",
)


def batches_in(said):
    return re.findall(r"batch.*?(\[.*\])", said)


def bundle(text):
    tool("dtf-compile", scratch(".mlir", text), "-o", path := scratch(".dtfb"))
    return path


def job(program, logdir, *flags, fault=-1, status=0):
    flags = (f"--logdir={logdir}", f"--feed=fault={fault}", *flags)
    return tool("dtf-run", program, *flags, status=status).stderr


# The end of the input ends the training, and a job that is started again has nothing left.
said = job(program := bundle(SELF_STARTING), logdir := folder(), "--stop-at-step=100")
assert_mentions(said, "the input has ended at step 10")
whole = batches_in(said)
assert sorted(map(int, re.findall(r"\d+", str(whole)))) == sorted([*range(24)] * 2)
assert batches_in(job(program, logdir, "--stop-at-step=100")) == []

for each, steps in ((program, 1), (bundle(STARTED), 3)):
    logdir = folder()
    said = "".join(job(each, logdir, f"--steps={steps}") for _ in range(0, 11, steps))
    assert batches_in(said) == whole, said

# A step that fails puts its element back.
said = job(program, logdir := folder(), "--stop-at-step=100", fault=4, status=1)
assert batches_in(said + job(program, logdir, "--stop-at-step=100")) == whole

# Each worker has its own iterator, which stays with it under the replica setter.
seen, logdir, source = ["", ""], folder(), scratch(".mlir", SELF_STARTING)
for _ in range(2):
    with Cluster(ps=1, worker=2) as cluster:
        cluster.start("ps")
        flags = (f"--logdir={logdir}", "--feed=fault=-1", "--steps=3", SETTER)
        workers = [start_worker(cluster, i, *flags, program=source) for i in range(2)]
        for i, worker in enumerate(workers):
            seen[i] += finish(worker)
assert batches_in(seen[0]) == batches_in(seen[1]) == whole[:6], seen

# A position is not applied to other stages than those that it was saved with.
job(program, logdir := folder(), "--steps=2")
other = scratch(".mlir", SELF_STARTING.replace("data.cache %parsed", "data.skip %parsed count 1"))
assert_mentions(job(other, logdir, status=1), "was saved with the stage data.cache", "data.skip")

# A job that meets a damaged file saves no position beyond it.
good = Path(FILES[2]).read_bytes()
Path(FILES[2]).write_bytes(b"not gzip")
said = job(program, logdir := folder(), "--stop-at-step=100", status=1)
assert_mentions(said, FILES[2])
Path(FILES[2]).write_bytes(good)
assert batches_in(job(program, logdir, "--stop-at-step=100")) == whole
