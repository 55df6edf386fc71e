# Cluster files and rules files mean the same however they were typed or saved.
# RUN: %python %s

import json
import os

from harness import assert_mentions, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %y = dtf.neg %x : tensor<f32>
  %z = dtf.abs %y : tensor<f32>
  return %z : tensor<f32>
}
""",
)
CLUSTER = "{'worker': ({'cpus': 3},)}  # it's one task\n"
LINES = "// first\nname y on /cpu:1  # then\n\nkind 'dtf.*'\u00a0on /cpu:2\n"


def placed(rules, cluster=CLUSTER, status=0):
    files = [f"--placement-rules={scratch('', rules)}", f"--cluster={scratch('', cluster)}"]
    result = tool("dtf-compile", PROGRAM, *files, "--explain=y", "--explain=z", status=status)
    return result.stderr if status else result.stdout


EXPECTED = placed("name y on /cpu:1\nkind dtf.* on /cpu:2")
assert_mentions(EXPECTED, "CPU:1", "CPU:2")
for encoding, end in ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r"):
    saved = [text.replace("\n", end).encode(encoding) for text in (LINES, CLUSTER)]
    assert placed(*saved) == EXPECTED, encoding
for rules in [
    '[{"name": "y", "on": "/cpu:1"}, /* the rest */ {"kind": "dtf.*", "on": "/cpu:2"}]',
    "# pasted\n('name y on /cpu:1', {'kind': 'dtf.*', 'on': '/cpu:2',},)",
    "- name y on /cpu:1\n- kind: dtf.*\n  on: /cpu:2",
]:
    assert placed(rules) == EXPECTED, rules
for rules, words in [
    ("[1]", "rule 1: expected a string"),
    ("[{on: /cpu:0}, {on: [1]}]", "rule 2: 'on' must be a string"),
    ("[{on: /cpu:0}", "line 1"),
    ("on /cpu:0".encode("utf-16-le"), "NUL bytes"),
    ("on /cpu:0".encode("utf-16")[:-1], "UTF-16 is damaged"),
]:
    assert_mentions(placed(rules, status=1), words)


def as_task(job, index, *flags, status=0):
    config = {
        "cluster": {"chief": ["a:1"], "worker": ["b:1"]},
        "task": {"type": job, "index": index},
    }
    environment = {**os.environ, "TF_CONFIG": json.dumps(config)}
    return tool("dtf-run", *flags, env=environment, status=status)


assert as_task("evaluator", 0, PROGRAM, "--feed=x=2").stdout == "z = 2\n"
for flags in ["--serve"], [PROGRAM], ["--calibrate"]:
    assert_mentions(as_task("worker", 4, *flags, status=1).stderr, "TF_CONFIG", "has no task 4")
    assert_mentions(as_task("wroker", 0, *flags, status=1).stderr, "no job 'wroker'")
