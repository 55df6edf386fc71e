# Steps whose commands would not repeat by themselves are still replayed as graphs.
# RUN: %python %s

import numpy as np
from harness import assert_mentions, run, scratch
from standin import ON_CPU, assert_same, calls_of, driver, kinds_of, report_of

# Each `assign` makes a new value while a snapshot of the old one is in use, and beside a check.
V, NAMES = "tensor<64xf32>", "abcdefg"
DECLARED = "\n".join(f'%{name} = dtf.variable "{name}" : {V}' for name in NAMES)
assigns = scratch(
    ".mlir",
    f"""func.func @init() {{
      {DECLARED}
      %start = dtf.iota : {V}
      {" ".join(f"dtf.assign %{name}, %start : {V}" for name in NAMES)}
      return
    }}
    func.func @main(%picks: tensor<64xi64>) -> {V} {{
      {DECLARED}
    """
    + "".join(
        f"""%old_{name}, %read_{name} = dtf.read %{name} : {V}
            %moved_{name} = dtf.gather %old_{name}[%picks] axis 0 : ({V}, tensor<64xi64>) -> {V}
            %new_{name} = dtf.cos %moved_{name} : {V}
            dtf.assign %{name}, %new_{name} : {V}
        """
        for name in NAMES
    )
    + f"""%y = dtf.add %old_a, %old_g : {V}
      return %y : {V}
    }}""",
)
PICKS = f"--feed=picks={list(range(63, -1, -1))}"
assert_same(run(assigns, PICKS, "--steps=9"), run(assigns, PICKS, "--steps=9", ON_CPU))
late = calls_of(assigns, PICKS, "--steps=40")[-40:]
assert kinds_of(late).keys() == {"graph", "wait", "unload"}, late

# A cache grows by a row in each step, so one graph is edited, and only where it must be.
CACHE, ROW = "tensor<?x1x2x16xf32>", "tensor<1x1x2x16xf32>"
decoder = scratch(
    ".mlir",
    f"""func.func @main(%x: {ROW}) -> ({ROW}, {CACHE}) {{
      %zero = dtf.constant dense<0> : tensor<i64>
      %past = dtf.carried "cache" sizes(%zero) : {CACHE}
      %length = dtf.dim %past axis 0 : {CACHE}
      %position = dtf.cast %length : (tensor<i64>) -> tensor<f32>
      %shifted = dtf.add %x, %position : ({ROW}, tensor<f32>) -> {ROW}
      %row = dtf.sin %shifted : {ROW}
      %present = dtf.extend %past, %row : ({CACHE}, {ROW}) -> {CACHE}
      dtf.carry "cache", %present : {CACHE}
      %y = dtf.attention %row axes [1, 2, 0, 3], %present axes [1, 2, 0, 3], %present axes [1, 2, 0, 3]
          scale 0.25 gives axes [1, 2, 0, 3] : ({ROW}, {CACHE}, {CACHE}) -> {ROW}
      return %y, %present : {ROW}, {CACHE}
    }}""",
)
FEEDS = {"x": np.arange(32, dtype="f4").reshape(1, 1, 2, 16)}
wanted = run(decoder, "--steps=50", ON_CPU, feeds=FEEDS)
with driver() as logged:
    assert_same(run(decoder, "--steps=50", feeds=FEEDS), wanted, atol=1e-5)
late = logged()[-60:]
assert kinds_of(late).keys() - {"pin"} == {"edit", "graph", "wait", "unload"}, late
assert {"edit launch", "edit download"} <= set(late), late
assert kinds_of(logged())["instantiate"] <= 2, logged()

# If the driver refuses an edit, the commands are issued one by one.
for refused in ("cuGraphExecKernelNodeSetParams", "cuGraphExecMemcpyNodeSetParams"):
    with driver(refuse=f"{refused}:3-1000"):
        assert_same(run(decoder, "--steps=50", feeds=FEEDS), wanted, atol=1e-5)
        report = report_of(decoder, "--steps=50", feeds=FEEDS)
    assert report["steps"][-1]["issued"] == 1, report
    assert_mentions(report["graph_failures"][0], refused)
