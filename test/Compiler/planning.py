# --auto-place from the command line: caps, homes, predictions, traces and calibration.
# RUN: %python %s

import json
import re
from pathlib import Path

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool

LAYERS, WIDTH = 8, 768
W, X = f"tensor<{WIDTH}x{WIDTH}xf32>", f"tensor<?x{WIDTH}xf32>"
FEEDS = {"x": np.random.default_rng(0).normal(size=(32, WIDTH)).astype(np.float32)}


def each_layer(*lines):
    return "\n".join(line.format(i=i, next=i + 1) for i in range(LAYERS) for line in lines)


DECLARE = '%v{i} = dtf.variable "v{i}" : ' + W
FORWARD = each_layer(
    DECLARE,
    "%w{i}:2 = dtf.read %v{i} : " + W,
    "%p{i} = dtf.matmul %h{i}, %w{i}#0 : " + f"({X}, {W}) -> {X}",
    "%h{next} = dtf.tanh %p{i} : " + X,
)
START = each_layer(
    DECLARE,
    "%n{i}:2 = dtf.random_normal seed {next} : " + W,
    "%s{i} = dtf.mul %n{i}#0, %scale : " + f"({W}, tensor<f32>) -> {W}",
    "dtf.assign %v{i}, %s{i} : " + W,
)
MODEL = scratch(
    ".mlir",
    f"""
func.func @init() {{
  %scale = dtf.constant dense<0.04> : tensor<f32>
  {START}
  return
}}
func.func @main(%x: {X}) -> {X} {{
  %h0 = dtf.identity %x : {X}
  {FORWARD}
  return %h{LAYERS} : {X}
}}
func.func @train(%x: {X}) -> tensor<f32> {{
  %h0 = dtf.identity %x : {X}
  {FORWARD}
  %loss = dtf.reduce mean %h{LAYERS} axes [0, 1] : ({X}) -> tensor<f32>
  %rate = dtf.constant dense<0.5> : tensor<f32>
  dtf.minimize %loss by sgd(%rate) : tensor<f32>, tensor<f32>
  return %loss : tensor<f32>
}}""",
)


def result(*flags):
    return next(iter(run(MODEL, *flags, feeds=FEEDS).values()))


def assert_close(actual, wanted):
    np.testing.assert_allclose(actual, wanted, rtol=1e-3, atol=1e-5)


def described(cluster, **fields):
    tasks = [{"host": address, **fields} for address in cluster.addresses["worker"]]
    return f"--cluster={scratch('.json', json.dumps({'worker': tasks}))}"


def predicted_seconds(*flags):
    text = tool("dtf-compile", MODEL, "--entry=main", "--explain", *flags).stdout
    number, unit = re.search(r"a step takes ([\d.]+) (\w+)", text).groups()
    return float(number) * {"us": 1e-6, "ms": 1e-3, "s": 1}[unit]


WANTED = result()
three = Cluster(worker=3)

# The model has 18 MiB. No task may hold that, and they do enforce their caps.
capped = described(three, memory="12M")
assert_mentions(tool("dtf-run", MODEL, capped, "--entry=init", status=1).stderr, "out of memory")
# Each further kernel that ran at once would take a temporary more, for which there is no room.
THREADS = "--inter-op-threads=8"
assert_close(result(capped, THREADS, "--auto-place=latency"), WANTED)
assert_close(
    result(f"--cluster={three.file}", "--memory-limit=12M", THREADS, "--auto-place=latency"), WANTED
)
errors = tool(
    "dtf-compile",
    MODEL,
    described(three, memory="5M"),
    "--auto-place=latency",
    "--explain",
    status=1,
).stderr
assert_mentions(errors, "no placement that fits", "over by", "its largest tensors are 'v")

# What is partitioned already is left alone.
parts = scratch(".mlir")
tool("dtf-opt", MODEL, "--dtf-partition-pipeline=entry=main", "-o", parts)
tool("dtf-compile", parts, "--auto-place=latency", "-o", scratch(".dtfb"))

# A pipeline trains as one task does.
assert_close(
    result(f"--cluster={three.file}", "--auto-place=throughput", "--entry=train", "--steps=3"),
    result("--entry=train", "--steps=3"),
)

with Cluster(worker=2) as live:
    live.start_all()
    # Separate runs, from either task, agree on the variables' homes.
    tool(
        "dtf-run",
        MODEL,
        live.connect(),
        "--entry=init",
        "--auto-place=throughput",
        "--open-size=32",
    )
    status = tool("dtf-run", live.connect(), "--status").stdout
    assert all("'v" in part for part in status.split("worker:1")), status
    assert_close(result(live.connect(index=1), "--auto-place=throughput", "--steps=4"), WANTED)
    # A plan that wants them elsewhere leaves them where they are.
    assert_close(result(live.connect(), "--auto-place=latency"), WANTED)

    calibrated = tool("dtf-run", live.connect(), "--calibrate").stdout
    tasks = json.loads(calibrated)["worker"]
    assert tasks["1"]["host"] == live.addresses["worker"][1]
    assert {"flops", "memory_bandwidth"} <= tasks["1"]["speeds"]["cpu"].keys()
    assert {"bandwidth", "latency"} <= tasks["0"]["links"]["worker:1"].keys()
    assert tool("dtf-run", live.connect(), "--status").stdout.count("'") == status.count("'")
    text = tool(
        "dtf-compile", MODEL, f"--cluster={scratch('.json', calibrated)}", "--explain"
    ).stdout
    assert "typical hardware" not in text, text
    assert_mentions(
        tool("dtf-run", MODEL, live.connect(), f"--hardware={three.file}", status=1).stderr,
        "describes task worker:2, which the cluster lacks",
    )
tool("dtf-run", MODEL, "--calibrate", status=2)

# The prediction follows from the speeds, and is in the table and in the picture.
slow = described(three, speeds={"cpu": {"flops": 1e6, "element_ops": 1e12}})
assert abs(predicted_seconds(slow, "--open-size=10") / (2e-6 * LAYERS * 10 * WIDTH**2) - 1) < 0.02
picture = scratch(".dot")
flags = [
    "--entry=main",
    "--auto-place=throughput",
    "--open-size=512",
    "--explain",
    f"--plan={picture}",
]
text = tool("dtf-compile", MODEL, described(three, memory="1G"), *flags).stdout
assert_mentions(
    text,
    "with 4 in flight",
    "1.0 GiB",
    "the critical path",
    "sending 1.5 MiB",
    "typical hardware",
    "counts as 512",
)
assert_mentions(Path(picture).read_text(), "predicted: a step takes", "penwidth=2.5", "busy ")

# A trace replaces the model's times: here, one in which each product has taken a second.
np.savez(feeds := scratch(".npz"), **FEEDS)
report = tool(
    "dtf-run",
    MODEL,
    f"--feed={feeds}",
    "--steps=20",
    "--benchmark",
    f"--trace={(trace := scratch('.json'))}",
).stderr
text = tool("dtf-compile", MODEL, "--entry=main", "--open-size=32", "--explain").stdout
peak = float(re.search(r"peak memory of tensors: ([\d.]+) MiB on localhost:0", report)[1])
assert abs(float(re.search(r"([\d.]+) MiB +none", text)[1]) / peak - 1) < 0.1, text + report
timeline = json.loads(Path(trace).read_text())
for event in timeline["traceEvents"]:
    event["dur"] = 1e6 if "matmul" in event["name"] else 0
assert abs(predicted_seconds(f"--op-costs={scratch('.json', json.dumps(timeline))}") - LAYERS) < 0.1
assert_mentions(
    tool("dtf-compile", MODEL, "--explain", f"--op-costs={three.file}", status=1).stderr,
    "not a trace",
)
