# Hand-written input pipelines: their errors, their waits, their memory, and where they run.
# RUN: %python %s

from harness import Cluster, assert_mentions, run, scratch, tool

HEAD = """
!i = tensor<i64>
!rows = tensor<?xi64>
!numbers = !dtf.dataset<!i>
!batches = !dtf.dataset<!rows>
"""


def pipeline(stages, element="!i", before=""):
    """A program that returns the next element of `%out`, which may come from `%all` numbers."""
    return scratch(
        ".mlir",
        f"""{HEAD}func.func @main() -> {element} {{
  {before}
  %input = dtf.data.pipeline "input" : !dtf.iterator<{element}> {{
    %all = dtf.data.range to 9223372036854775807
    {stages}
    dtf.yield %out : !dtf.dataset<{element}>
  }}
  %x, %taken = dtf.data.next %input : !dtf.iterator<{element}>
  return %x : {element}
}}""",
    )


def fails(program, *words, flags=()):
    assert_mentions(tool("dtf-run", program, *flags, status=1).stderr, *words)


def function(stage, body, result="!i", of="%all", to="!numbers"):
    return f"dtf.data.{stage.format(of)} : (!numbers) -> {to} {{\n^bb0(%n: !i):\n{body}\ndtf.yield %y : {result}\n}}"


# A range may span all integers.
WIDE = pipeline(
    "%out = dtf.data.range from 9223372036854775807 to -9223372036854775807 step -9223372036854775807"
)
assert run(WIDE, "--steps=2")["x"] == 0
fails(WIDE, "End of sequence", "'input'", flags=["--steps=3"])

# Sizes that a stage declares are checked, and so are its settings and its inputs.
IOTAS = "%iotas = " + function("map {}", "%y = dtf.iota sizes(%n) : !rows", "!rows", to="!batches")
fails(
    pipeline(
        f"{IOTAS}\n%out = dtf.data.cache %iotas : (!batches) -> !dtf.dataset<tensor<2xi64>>",
        "tensor<2xi64>",
    ),
    "'out'",
    "component 0 has shape [0], but the program expects [2]",
)
fails(
    pipeline("%out = " + function("map {} parallel 0", "%y = dtf.neg %n : !i")),
    "at least 1, but is 0",
)
fails(
    pipeline("%out = " + function("map {}", "%y = dtf.div %n, %n : !i")), "'y'", "division by zero"
)
UNEVEN = """%a = dtf.constant dense<1> : tensor<2xi64>
%b = dtf.constant dense<1> : tensor<3xi64>
%pairs = dtf.data.slices WHOLE %a, %b : (tensor<2xi64>, tensor<3xi64>) -> TYPE
%out = dtf.data.map %rows : (!dtf.dataset<!i, !i>) -> !numbers {
^bb0(%m: !i, %n: !i):
  dtf.yield %m : !i
}"""
sliced = (
    UNEVEN.replace("WHOLE", "").replace("TYPE", "!dtf.dataset<!i, !i>").replace("%pairs", "%rows")
)
fails(pipeline(sliced), "the same number of rows", "[2] and [3]")
BOTH = "!dtf.dataset<!rows, !rows>"
unbatched = UNEVEN.replace("WHOLE", "whole").replace(
    "TYPE", f"{BOTH}\n%rows = dtf.data.unbatch %pairs : ({BOTH}) -> !dtf.dataset<!i, !i>"
)
fails(pipeline(unbatched), "the same number of rows", "2 and 3")
fails(
    scratch(
        ".mlir",
        f"""{HEAD}func.func @main() -> !i {{
  %text = dtf.constant dense<"nobody"> : tensor<!dtf.string>
  %input = dtf.data.find %text : !dtf.iterator<!i>
  %x, %taken = dtf.data.next %input : !dtf.iterator<!i>
  return %x : !i
}}""",
    ),
    "'nobody' is not the handle of an iterator",
)

# A function may wait, and holds no thread meanwhile. A closed queue ends a generator, and a map
# that may end; in any other map it is an error.
QUEUE = """%queue = dtf.queue "q" : !dtf.queue<!i>
  %seven = dtf.constant dense<7> : !i
  dtf.enqueue %queue(%seven : !i) : !dtf.queue<!i>
  dtf.close %queue : !dtf.queue<!i>"""
DEQUEUE = "%y, %got = dtf.dequeue %queue : !dtf.queue<!i> -> !i"
THEN_ALL = "\n%both = dtf.data.concat %first, %all : (!numbers, !numbers) -> !numbers\n%out = dtf.data.batch %both size 3 : (!numbers) -> !batches"
GENERATOR = f"dtf.data.generate : !numbers {{ dtf.yield }} next {{\n{DEQUEUE}\ndtf.yield %y : !i\n}} finally {{ dtf.yield }}"
for first in (GENERATOR, function("map {} may_end", DEQUEUE)):
    program = pipeline(f"%first = {first}{THEN_ALL}", "!rows", QUEUE)
    assert list(run(program, "--inter-op-threads=1")["x"]) == [7, 0, 1]
fails(
    pipeline(f"%first = {function('map {}', DEQUEUE)}{THEN_ALL}", "!rows", QUEUE),
    "'first'",
    "is closed",
)

# A search without end gives way to a timeout, and does not keep a task from stopping.
FEW = "%few = " + function(
    "filter {}",
    "%two = dtf.constant dense<2> : !i\n%y = dtf.compare lt %n, %two : (!i, !i) -> tensor<i1>",
    "tensor<i1>",
)
ENDLESS = pipeline(FEW + "\n%out = dtf.data.prefetch %few : !numbers")
assert run(ENDLESS, "--steps=2")["x"] == 1
fails(ENDLESS, "exceeded its timeout", flags=["--steps=3", "--timeout=0.2"])

# Data streams through a small limit, and a buffer that does not fit there fails the step.
LINES = scratch(".txt", ("x" * 999 + "\n") * 1000)
STREAM = f"""%file = dtf.constant dense<"{LINES}"> : tensor<!dtf.string>
%lines = dtf.data.lines %file : tensor<!dtf.string>
%again = dtf.data.repeat %lines : !dtf.dataset<tensor<!dtf.string>>
%mixed = dtf.data.shuffle %again buffer SIZE : !dtf.dataset<tensor<!dtf.string>>
%out = dtf.data.skip %mixed count 100000 : !dtf.dataset<tensor<!dtf.string>>"""
LIMIT = "--memory-limit=8M"
assert (
    len(run(pipeline(STREAM.replace("SIZE", "1000"), "tensor<!dtf.string>"), LIMIT)["x"].item())
    == 999
)
fails(
    pipeline(STREAM.replace("SIZE", "100000"), "tensor<!dtf.string>"),
    "out of memory",
    flags=[LIMIT],
)

# An iterator goes to the table that its function uses, in every entry, and outlives its clients
# and the program that started it.
TABLE = scratch(
    ".mlir",
    f"""{HEAD}!table = !dtf.table<i64, !i>
func.func @init() {{
  %table = dtf.table "names" on "/job:ps" : !table
  %one = dtf.constant dense<1> : !i
  %seven = dtf.constant dense<7> : !i
  dtf.insert %table[%one], %seven : !table, !i, !i
  %all = dtf.data.range to 9
  %found = {function("map {}", "%y, %done = dtf.lookup %table[%n] else %n : !table, !i, !i -> !i")}
  %input = dtf.data.iterator "input" : !dtf.iterator<!i>
  dtf.data.start %input, %found : !dtf.iterator<!i>, !numbers
  return
}}
func.func @main() -> !i {{
  %input = dtf.data.iterator "input" : !dtf.iterator<!i>
  %x, %taken = dtf.data.next %input : !dtf.iterator<!i>
  return %x : !i
}}""",
)
with Cluster(ps=1, worker=1) as cluster:
    cluster.start_all()
    fails(TABLE, "'input' has not been initialized", "/job:ps", flags=[cluster.connect()])
    tool("dtf-run", TABLE, cluster.connect(), "--entry=init")
    assert [run(TABLE, cluster.connect())["x"] for _ in range(3)] == [0, 7, 2]
