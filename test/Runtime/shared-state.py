# Programs meet at queues, tables and accumulators, and a wait that is given up loses nothing.
# RUN: %python %s

from harness import PATIENCE, Cluster, assert_mentions, run, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """
!queue = !dtf.queue<tensor<i64>, tensor<!dtf.string>>
!table = !dtf.table<!dtf.string, tensor<2xf32>>
!sums = !dtf.accumulator<tensor<2xf32>>
!numbers = tensor<?xi64>
!texts = tensor<?x!dtf.string>
!n = tensor<i64>

func.func @put(%x: !numbers) {
  %q = dtf.queue "q" capacity 2 on "/job:ps" : !queue
  %text = dtf.to_string %x, "%03d" : (!numbers) -> !texts
  dtf.enqueue many %q(%x, %text : !numbers, !texts) : !queue
  return
}
func.func @take(%n: !n) -> (!numbers, !texts) {
  %q = dtf.queue "q" capacity 2 on "/job:ps" : !queue
  %x, %text, %done = dtf.dequeue %q count %n : !queue -> !numbers, !texts
  return %x, %text : !numbers, !texts
}
func.func @drain(%n: !n) -> !numbers {
  %q = dtf.queue "q" capacity 2 on "/job:ps" : !queue
  dtf.close %q : !queue
  %x, %text, %done = dtf.dequeue %q count %n or_fewer : !queue -> !numbers, !texts
  return %x : !numbers
}
func.func @other_type() -> !n {
  %q = dtf.queue "q" on "/job:ps" : !dtf.queue<tensor<f32>>
  %n, %done = dtf.count %q : !dtf.queue<tensor<f32>>
  return %n : !n
}
func.func @own(%x: !n) -> !n {
  %q = dtf.queue private "own" on "/job:ps" : !dtf.queue<!n>
  dtf.enqueue %q(%x : !n) : !dtf.queue<!n>
  %n, %done = dtf.count %q : !dtf.queue<!n>
  return %n : !n
}
func.func @publish(%value: tensor<2xf32>, %keys: !texts) -> (tensor<?x2xf32>, !texts) {
  %t = dtf.table "t" on "/job:ps" : !table
  %index = dtf.task_index
  %key = dtf.to_string %index, "%d" : (!n) -> tensor<!dtf.string>
  %none = dtf.constant dense<-1.0> : tensor<2xf32>
  dtf.insert %t[%key], %value : !table, tensor<!dtf.string>, tensor<2xf32>
  %found, %looked = dtf.lookup %t[%keys] else %none : !table, !texts, tensor<2xf32> -> tensor<?x2xf32>
  %all, %values, %listed = dtf.entries %t : !table -> !texts, tensor<?x2xf32>
  return %found, %all : tensor<?x2xf32>, !texts
}
func.func @add(%g: tensor<2xf32>, %step: !n) -> !n {
  %a = dtf.accumulator "a" on "/job:ps" : !sums
  dtf.accumulate %a, %g step %step : !sums, tensor<2xf32>
  %n, %done = dtf.count %a : !sums
  return %n : !n
}
func.func @mean(%n: !n) -> tensor<2xf32> {
  %a = dtf.accumulator "a" on "/job:ps" : !sums
  %g, %done = dtf.take %a count %n : !sums
  return %g : tensor<2xf32>
}
""",
)

with Cluster(ps=1, worker=2) as cluster:
    # No wait may hold the ps's one thread.
    cluster.start("ps", 0, "--inter-op-threads=1", "--intra-op-threads=1")
    cluster.start("worker", 0)
    cluster.start("worker", 1)

    def flags(entry, worker, feeds):
        return (
            PROGRAM,
            cluster.connect(index=worker),
            f"--entry={entry}",
            *(f"--feed={k}={v}" for k, v in feeds.items()),
        )

    def call(entry, *more, worker=0, **feeds):
        return [value.tolist() for value in run(*flags(entry, worker, feeds), *more).values()]

    def fails(entry, *more, **feeds):
        return tool("dtf-run", *flags(entry, 0, feeds), *more, status=1).stderr

    # More than the capacity passes through, since both sides work as they can.
    putter = cluster.spawn("dtf-run", *flags("put", 1, {"x": [1, 2, 3, 4, 5]}))
    assert call("take", n=4) == [[1, 2, 3, 4], [b"001", b"002", b"003", b"004"]]
    assert putter.wait(PATIENCE) == 0

    # A dequeue that times out puts back what it took, and so does one whose client dies.
    assert_mentions(fails("take", "--timeout=0.3", n=2), "timeout")
    taker = cluster.spawn("dtf-run", *flags("take", 0, {"n": 9}))
    call("put", x=[6, 7, 8])
    taker.kill()
    assert call("take", n=3)[0] == [5, 6, 7]

    assert_mentions(fails("take", n=-1), "cannot dequeue -1")
    assert_mentions(
        fails("other_type"), "'q'", "tensor<i64>", "capacity 2", "!dtf.queue<tensor<f32>>"
    )
    assert call("drain", n=5) == [[8]]
    assert_mentions(fails("put", x=[1]), "'q' is closed")
    assert_mentions(fails("take", n=1), "'q' is closed", "0 of the 1")

    assert call("own", "--steps=3", x=1) == [3] and call("own", x=1) == [1]

    assert call("publish", worker=1, value=[1, 2], keys='["0", "1"]') == [
        [[-1, -1], [1, 2]],
        [b"1"],
    ]
    assert call("publish", worker=0, value=[3, 4], keys='["0", "1"]') == [
        [[3, 4], [1, 2]],
        [b"1", b"0"],
    ]

    assert call("add", g=[1, 2], step=0) == [1]
    assert_mentions(fails("mean", "--timeout=0.3", n=2), "timeout")
    assert call("add", g=[3, 6], step=0) == [2]
    assert call("mean", n=2) == [[2, 4]]
    # The accumulator has moved on, so this gradient is stale.
    assert call("add", g=[9, 9], step=0) == [0]
    assert_mentions(fails("mean", n=0), "cannot take 0")
