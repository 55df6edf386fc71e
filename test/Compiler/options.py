# Each option that the manual lists reaches the tools, the pipelines and the cache's key.
# RUN: %python %s

import json
import os
import re

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool
from manual import ROOT
from training import folder

PROGRAM = scratch(
    ".mlir",
    """
!m = tensor<8x8xf32>
!rows = tensor<?x8xf32>
func.func @main(%x: !rows) -> !rows {
  %w = dtf.variable "w" : !m
  %ones = dtf.constant dense<1.0> : !m
  dtf.assign %w, %ones : !m
  %value, %read = dtf.read %w : !m
  %product = dtf.matmul %x, %value : (!rows, !m) -> !rows
  %y = dtf.neg %product on "/job:worker" : !rows
  return %y : !rows
}""",
)
CLUSTER = scratch(".json", '{"ps": ["p:1", "p:2"], "worker": ["w:1", "w:2"]}')
RULES = scratch("", "name y on /task:1")
ROW = re.compile(r"^\| `([\w-]+)[^`]*` \| ([^|]*) \| ([^|]*) \|", re.M)
ROWS = ROW.findall((ROOT / "docs/options.md").read_text())
assert len(ROWS) > 30


def the_tools_have_their_flags():
    passes = tool("dtf-opt", "--help=all").stdout
    partitioning = passes.partition("--dtf-partition-pipeline")[2].partition("--dtf-")[0]
    for name in ("dtf-run", "dtf-compile"):
        flags = re.findall(r"^  --([\w-]+)", tool(name, "--help=all").stdout, re.M)
        for option, tools, _ in ROWS:
            if name in tools:
                assert flags.count(option) == 1, (name, option)
                assert re.search(rf"--{option}\b", partitioning), option


def partitioned(options, status=0):
    pipeline = f"--dtf-partition-pipeline=cluster={CLUSTER} {options}"
    return tool("dtf-opt", PROGRAM, pipeline, "--mlir-print-debuginfo", status=status)


def explained(program, *flags):
    return tool("dtf-compile", program, f"--cluster={CLUSTER}", "--explain", *flags).stdout


def the_pipeline_plans_as_the_compiler_does():
    plain = partitioned("").stdout
    for options in [
        "replicas=2",
        "micro-batches=2 batch-axis=x",
        "split-variables=16",
        "split-columns=w",
        "replica-setter=round-robin",
        "remap-device=/job:worker=/job:ps",
        f"placement-rules={RULES}",
        "gpus=1",
        "gpu-arch=sm_90",
        "auto-place=throughput open-size=4096",
    ]:
        text = partitioned(options).stdout
        assert text != plain, options
        flags = [f"--{option}" for option in options.split()]
        sizes = [flag for flag in flags if flag.startswith("--open-size")]
        devices = [
            sorted(set(re.findall(r"/job:\S+PU:\d.*", report)))
            for report in (explained(scratch(".mlir", text), *sizes), explained(PROGRAM, *flags))
        ]
        assert devices[0] and devices[0] == devices[1], (options, devices)


def the_pipeline_reads_lists_and_switches():
    assert partitioned("clear-devices").stdout == partitioned("clear-devices=1").stdout
    assert partitioned("entry= clear-devices=false").stdout == partitioned("").stdout
    assert_mentions(partitioned("fetch=y,z", status=1).stderr, "no fetch 'z'")
    partitioned("auto-place=latency feed-shape=x=16,8")
    for options, words in [
        ("replicas=0", "replicas: expected an integer from 1 to 1024"),
        ("placement-rules=absent", "cannot read 'absent'"),
        ("task=worker:0,worker:1", "one caller, but got 2"),
        ("cuda-home=/", "no such option cuda-home"),
    ]:
        assert_mentions(partitioned(options, status=1).stderr, words)


def later_options_are_not_lost_in_silence():
    result = partitioned("replica-setter=balanced steps-in-flight=3")
    assert_mentions(result.stderr, "'steps-in-flight' takes effect", "dtf-lowering-pipeline")
    lowering = "--dtf-lowering-pipeline=steps-in-flight=3"
    assert_mentions(tool("dtf-opt", lowering, input=result.stdout).stdout, "steps_in_flight = 3")


def each_flag_has_its_own_entry_in_the_cache():
    trace, rules = scratch(".json"), scratch("", "name y on /cpu:0")
    base = [PROGRAM, "--remap-device=/job:worker=/job:localhost", "--feed=x=[[1,2,3,4,5,6,7,8]]"]
    tool("dtf-run", *base, f"--trace={trace}", env={**os.environ, "DTF_CACHE_DIR": ""})
    values = {
        "allow-soft-placement": "true",
        "clear-devices": "true",
        "remap-device": "/job:a=/job:b",
        "replica-setter": "balanced",
        "placement-rules": rules,
        "auto-place": "latency",
        "open-size": "7",
        "op-costs": trace,
        "steps-in-flight": "2",
        "micro-batches": "1",
        "replicas": "1",
        "batch-axis": "x",
        "batch-statistics": "shared",
        "gradient-exchange": "ps",
        "bucket-size": "1K",
        "split-variables": "false",
        "tf32": "true",
    }

    def compiles(*flags):
        result = tool("dtf-run", *base, *flags, env={**os.environ, "LD_DEBUG": "files"})
        assert result.stdout == f"y = [{json.dumps([-36] * 8)}]\n", result.stdout
        return "libdtf-compiler" in result.stderr

    for flags in [[], ["--fetch=y"], *([f"--{name}={value}"] for name, value in values.items())]:
        assert [compiles(*flags), compiles(*flags)] == [True, False], flags
    # A file counts by its contents, a later flag replaces an earlier one, and the rest are the run's.
    assert not compiles(f"--placement-rules={scratch('', 'name y on /cpu:0')}")
    with open(rules, "a") as file:
        file.write("\nname product on /cpu:0")
    assert compiles(f"--placement-rules={rules}")
    assert not compiles("--bucket-size=2K", "--bucket-size=1K")
    assert not compiles("--steps=2", "--timeout=100")


def a_cluster_runs_the_same_cold_and_warm():
    x = np.arange(32, dtype=np.float32).reshape(4, 8)
    with Cluster(ps=1, worker=2) as cluster:
        cluster.start_all()
        for number, flag in enumerate(["--split-rows=w", "--split-columns=w", "--replicas=2"]):
            entries = []
            for space in ("cold", "warm"):
                flags = [cluster.connect(), flag, f"--namespace={space}{number}"]
                y = run(PROGRAM, *flags, feeds={"x": x})["y"]
                np.testing.assert_array_equal(y, -x @ np.ones((8, 8)))
                entries.append({file.name: file.stat().st_ino for file in cache.iterdir()})
            assert entries[0] == entries[1] and len(entries[0]) == number + 1, entries


for check in (
    the_tools_have_their_flags,
    the_pipeline_plans_as_the_compiler_does,
    the_pipeline_reads_lists_and_switches,
    later_options_are_not_lost_in_silence,
    each_flag_has_its_own_entry_in_the_cache,
    a_cluster_runs_the_same_cold_and_warm,
):
    os.environ["DTF_CACHE_DIR"] = str(cache := folder())
    check()
