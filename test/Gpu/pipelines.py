# Steps overlap where the stages of a pipeline are on GPUs.
# RUN: %python %s

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool
from standin import calls_of, driver, kinds_of
from weighty import layers, whole_numbers

rng = np.random.default_rng(0)
w, x = whole_numbers(rng, 16, 16), whole_numbers(rng, 4, 16)
np.save(feed := scratch(".npy"), x)
TWO_GPUS = [layers([w, w.T], ["/gpu:0", "/gpu:1"]), f"--feed=x={feed}"]


def lead_of(calls):
    """The most steps that the first stage has begun, and whose results have yet to be asked for."""
    begun = np.cumsum([call == f"upload {x.nbytes}" for call in calls])
    return (begun - np.cumsum([call.startswith("download") for call in calls])).max()


# `auto` is one more than the GPUs.
for depth, lead in (("1", 1), ("2", 2), ("auto", 3)):
    with driver(slow_work=100) as calls:
        got = run(*TWO_GPUS, "--steps=3", f"--steps-in-flight={depth}")
    np.testing.assert_array_equal(got["y"], x @ w @ w.T)
    assert lead_of(calls()) == lead, calls()

# One GPU has nothing to overlap, and its step stays one graph.
calls = calls_of(layers([w, w]), f"--feed=x={feed}", "--steps=30", "--steps-in-flight=auto")
assert kinds_of(calls[-20:]).keys() == {"graph", "wait", "unload"}, calls

# The first stage counts the steps. The second adds the count to a total, and checks it too late for
# the host to know by then.
V = "tensor<32xf32>"
COUNTED = f"""
func.func @init() {{
  %n = dtf.variable "n" on "FIRST" : {V}
  %total = dtf.variable "total" on "SECOND" : {V}
  %zero = dtf.constant dense<0.0> : {V}
  dtf.assign %n, %zero : {V}
  dtf.assign %total, %zero : {V}
  return
}}
func.func @main(%bad: {V}) {{
  %n = dtf.variable "n" on "FIRST" : {V}
  %total = dtf.variable "total" on "SECOND" : {V}
  %one = dtf.constant dense<1.0> : {V}
  dtf.assign_add %n, %one : {V}
  %i, %t = dtf.read %n : {V}
  %fine = dtf.compare ne %i, %bad on "SECOND" : ({V}, {V}) -> tensor<32xi1>
  %checked = dtf.assert %fine, "too far" on "SECOND" : tensor<32xi1>
  dtf.assign_add %total, %i after(%checked) : {V}
  return
}}
func.func @look() -> {V} {{
  %total = dtf.variable "total" on "SECOND" : {V}
  %value, %t = dtf.read %total : {V}
  return %value : {V}
}}
"""
with Cluster(worker=2) as cluster:
    cluster.start_all()
    for second in ("/task:0/gpu:1", "/task:1/gpu:0"):
        text = COUNTED.replace("FIRST", "/task:0/gpu:0").replace("SECOND", second)
        live = [scratch(".mlir", text), cluster.connect(), f"--namespace={second[-1]}"]
        steps = [*live, "--init=init", "--steps=30", "--steps-in-flight=6"]
        tool("dtf-run", *steps, f"--feed=bad={[0] * 32}")
        assert set(run(*live, "--entry=look")["value"]) == {sum(range(31))}
        said = tool("dtf-run", *steps, f"--feed=bad={[11] * 32}", status=1).stderr
        assert_mentions(said, "too far")
        assert set(run(*live, "--entry=look")["value"]) == {sum(range(11))}

# Micro-batches overlap within a step: the first stage has begun them all before the last ends one.
x = whole_numbers(rng, 8, 16)
with driver(slow_work=100) as calls:
    got = run(TWO_GPUS[0], "--micro-batches=4", feeds={"x": x})
np.testing.assert_array_equal(got["y"], x @ w @ w.T)
kinds = [call.split()[0] for call in calls()]
assert kinds.count("peer") == 4 <= kinds[: kinds.index("peer")].count("launch"), calls()
