# Queues and accumulators that declare no shapes take their ranks from what the graph puts in.
# RUN: %python %s

import numpy as np
from graphs import fed, ints, node
from harness import Cluster, assert_mentions, run, scratch, tool

QUEUE = "versions { producer: 100 }" + node(
    "queue",
    "FIFOQueueV2",
    component_types="list { type: [DT_FLOAT, DT_INT32] }",
    shared_name='s: "q"',
)
TAKE = node("take", "QueueDequeueV2", "queue")
FILL = (
    fed("rows", "FLOAT", -1, 2, -1)
    + fed("ids", "INT32", -1)
    + node("negated", "Neg", "rows")
    + node("fill", "QueueEnqueueManyV2", "queue", "negated", "ids")
)
whole, taker = scratch(".pbtxt", QUEUE + FILL + TAKE), scratch(".pbtxt", QUEUE + TAKE)
signaller = scratch(
    ".pbtxt",
    QUEUE
    + fed("s", "FLOAT")
    + ints("one", [1], [])
    + node("fill", "QueueEnqueueV2", "queue", "s", "one"),
)
rows = np.arange(12, dtype=np.float32).reshape(2, 2, 3)

with Cluster(worker=1) as cluster:
    cluster.start_all()
    run(whole, cluster.connect(), "--target=fill", feeds={"rows": rows, "ids": np.int32([5, 6])})
    got = run(whole, cluster.connect(), "--fetch=take:0", "--fetch=take:1")
    assert got["take:0"].tolist() == (-rows[0]).tolist() and got["take:1"].tolist() == 5

    # A graph that only takes, as that of a ps does, gets scalars.
    error = tool("dtf-run", taker, cluster.connect(), "--fetch=take", status=1).stderr
    assert_mentions(error, "'take'", "expected to have rank 0", "`shapes`", "[2, 3]")
    run(signaller, cluster.connect(), "--target=fill", "--feed=s=2.5")
    assert run(taker, cluster.connect(), "--fetch=take")["take"].tolist() == 2.5

accumulator = (
    fed("x", "FLOAT", -1, 2)
    + node("gradient", "Neg", "x")
    + ints("one", [1], [])
    + node("step", "Const", value="tensor { dtype: DT_INT64 }")
    + node(
        "sum",
        "ConditionalAccumulator",
        dtype="type: DT_FLOAT",
        shape="shape { unknown_rank: true }",
    )
    + node("add", "AccumulatorApplyGradient", "sum", "step", "gradient")
    + node("y", "AccumulatorTakeGradient", "sum", "one", "^add")
)
assert run(scratch(".pbtxt", accumulator), "--fetch=y", "--feed=x=[[1,2]]")["y"].tolist() == [
    [-1, -2]
]
