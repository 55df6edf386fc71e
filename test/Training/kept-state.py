# A checkpoint keeps queues, accumulators, and what the job's program does not name.
# RUN: %python %s

from counting import HEAD, counter, held, job, program, saved, start
from harness import Cluster, assert_mentions, run, scratch, tool
from training import SETTER, finish, folder

# What an earlier program has trained outlasts all of that one's checkpoints.
job(counter("v", "encoder"), logdir := folder(), "--steps=7")
job(counter("v"), logdir, "--steps=30", "--checkpoint-steps=5", "--keep-checkpoints=2")
assert (saved("v", logdir), saved("encoder", logdir)) == (37, 7)
job(counter("v"), tuned := folder(), f"--restore={logdir}")
assert (saved("v", tuned), saved("encoder", tuned)) == (38, 7)

# A variable that only the steps assign is not in the first checkpoint, which is whole all the same.
LATE = program('%late = dtf.variable "late" : !f\ndtf.assign %late, %one : !f', v=0)
job(LATE, logdir := folder(), "--stop-at-step=0")
job(LATE, logdir)
assert saved("late", logdir) == 1

# Each step adds two items and takes one, in an order that the queue's seed settles.
BACKLOG = scratch(
    ".mlir",
    f"""{HEAD}!pairs = !dtf.queue<!f, tensor<!dtf.string>>
!sums = !dtf.accumulator<!f>
func.func @init() {{
  %v = dtf.variable "v" : !f
  %zero = dtf.constant dense<0.0> : !f
  dtf.assign %v, %zero : !f
  return
}}
func.func @main() -> (!f, tensor<!dtf.string>, tensor<i64>, tensor<i64>) {{
  %v = dtf.variable "v" : !f
  %queue = dtf.queue "backlog" shuffles 0 seed 5 WHERE : !pairs
  %sums = dtf.accumulator "sums" : !sums
  %one = dtf.constant dense<1.0> : !f
  %never_late = dtf.constant dense<0> : tensor<i64>
  dtf.assign_add %v, %one : !f
  %count, %read = dtf.read %v : !f
  %minus = dtf.neg %count : !f
  %text = dtf.to_string %count, "%g" : (!f) -> tensor<!dtf.string>
  dtf.enqueue %queue(%count, %text : !f, tensor<!dtf.string>) : !pairs
  dtf.enqueue %queue(%minus, %text : !f, tensor<!dtf.string>) : !pairs
  %item, %name, %taken = dtf.dequeue %queue : !pairs -> !f, tensor<!dtf.string>
  %left, %counted = dtf.count %queue : !pairs
  dtf.accumulate %sums, %item step %never_late : !sums, !f
  %gathered, %looked = dtf.count %sums : !sums
  return %item, %name, %left, %gathered : !f, tensor<!dtf.string>, tensor<i64>, tensor<i64>
}}""",
)


def backlog(where="", **changes):
    with open(BACKLOG) as source:
        text = source.read().replace("WHERE", where)
    for old, new in changes.items():
        text = text.replace(old, new)
    return scratch(".mlir", text)


def on(ps):
    return [f"--cluster={Cluster(ps=ps, worker=1).file}", SETTER] if ps else []


whole = run(backlog(), "--steps=21")
assert whole["left"] == whole["gathered"] == 21
for where, layouts in (("", (0, 2, 1)), ('on "/job:worker"', (1, 1, 1))):
    logdir = folder()
    for ps in layouts:
        last = run(backlog(where), f"--logdir={logdir}", "--steps=7", *on(ps))
    assert last == whole, (last, whole)
other_type = program('%queue = dtf.queue "backlog" : !q\ndtf.enqueue %queue(%one : !f) : !q')
assert_mentions(
    job(other_type, logdir, status=1), "'backlog' was saved as", "!dtf.queue<tensor<f32>>"
)

# A resumed job neither repeats its input nor skips any, though `local_init` fills the queue.
READER = program(
    """%input = dtf.queue "input" : !q
%sum = dtf.variable "sum" : !f
%item, %taken = dtf.dequeue %input : !q -> !f
dtf.assign_add %sum, %item : !f
dtf.assign_add %v, %item : !f""",
    more="""func.func @local_init() {
  %input = dtf.queue "input" : !q
  %sum = dtf.variable "sum" : !f
  %zero = dtf.constant dense<0.0> : !f
  dtf.assign %sum, %zero : !f
  %items = dtf.constant dense<[1.0, 10.0, 100.0, 1000.0]> : tensor<4xf32>
  dtf.enqueue many %input(%items : tensor<4xf32>) : !q
  dtf.close %input : !q
  return
}""",
    v=0,
)
for ps in (0, 1):
    job(READER, logdir := folder(), "--steps=2", *on(ps))
    assert_mentions(job(READER, logdir, "--steps=9", *on(ps)), "the input has ended at step 4")
    assert saved("sum", logdir) == saved("v", logdir) == 1111
    # A job whose input has ended is done, unless it is asked for further steps.
    assert_mentions(job(READER, logdir, "--stop-at-step=9", *on(ps)), "no step was taken")
    job(READER, logdir, "--steps=1", *on(ps))
    assert saved("v", logdir) == 1112

# What another client keeps on the ps is saved too, and comes back there.
STRANGER = """%queue = dtf.queue "mail" : !q
%table = dtf.table "names" : !dtf.table<i64, !f>
%key = dtf.constant dense<3> : tensor<i64>
"""
WRITE = program(
    STRANGER
    + """dtf.enqueue %queue(%one : !f) : !q
dtf.insert %table[%key], %one : !dtf.table<i64, !f>, tensor<i64>, !f""",
    extra=42,
)
READ = program(
    STRANGER
    + """%items, %counted = dtf.count %queue : !q
%keys, %looked = dtf.count %table : !dtf.table<i64, !f>
%both = dtf.add %items, %keys : tensor<i64>
%number = dtf.cast %both : (tensor<i64>) -> !f
dtf.assign %found, %number : !f""",
    found=0,
)
logdir = folder()
for is_first in (True, False):
    with Cluster(ps=1, worker=1) as cluster:
        cluster.start("ps")
        if is_first:
            tool("dtf-run", WRITE, cluster.connect("ps"), "--init=init")
        finish(start(cluster, "worker:0", counter("v"), f"--logdir={logdir}"))
        assert held("extra", cluster) == 42
        tool("dtf-run", READ, cluster.connect("ps"))
        assert held("found", cluster) == 2
