# What is beyond the limits is refused at once, and untidy files are read as the tidy ones.
# RUN: %python %s

import contextlib
import json
import os
import socket

import numpy as np
from graphs import fed, node
from harness import Cluster, assert_mentions, run, scratch, tool


def refused(text):
    return tool("dtf-run", scratch(".mlir", text), status=1).stderr


assert_mentions(
    refused("\nfunc.func @main() {" + "dtf.scope : () {" * 100000),
    ":2:",
    "deeper than the limit of 200",
)
assert_mentions(refused("#a = " + "[" * 100000), "deeper than the limit")


def calls(depth, width):
    body = "func.func private @f{}() {{\n" + "call @f{next}() : () -> ()\n" * width + "return\n}}\n"
    last = f"func.func private @f{depth}() {{\nreturn\n}}\n"
    main = "func.func @main() {\ncall @f0() : () -> ()\nreturn\n}\n"
    return main + "".join(body.format(i, next=i + 1) for i in range(depth)) + last


for text in (calls(60, 2), calls(5000, 1)):
    assert_mentions(refused(text), "'main' exceeds the limits of 10000000 ops and 200 nested calls")


def library(depth, width, call):
    """A graph in which each function calls the next `width` times in a row."""

    def function(name, body, result):
        return f"""function {{ signature {{ name: "{name}" input_arg {{ name: "a" }} output_arg {{ name: "r" }} }}
          {body} ret {{ key: "r" value: "{result}" }} }}"""

    functions = [function(f"f{depth}", "", "a"), function("test", "", "a")]
    for level in range(depth):
        sources = ["a", *(f"n{i}:output:0" for i in range(width))]
        body = "".join(
            f'node_def {{ name: "n{i}" input: "{sources[i]}" {call % f"f{level + 1}"} }}'
            for i in range(width)
        )
        functions.append(function(f"f{level}", body, sources[-1]))
    return f"""node {{ name: "x" op: "Const" attr {{ key: "value" value {{ tensor {{ dtype: DT_BOOL }} }} }} }}
      node {{ name: "y" op: "f0" input: "x" }} library {{ {" ".join(functions)} }}"""


def imported(*shape, status):
    return tool("dtf-run", scratch(".pbtxt", library(*shape)), "--fetch=y", status=status).stderr


CALL = 'op: "PartitionedCall" attr { key: "f" value { func { name: "%s" } } }'
LOOP = """op: "While" attr { key: "body" value { func { name: "%s" } } }
  attr { key: "cond" value { func { name: "test" } } }"""
for call in ('op: "%s"', CALL, LOOP):
    assert_mentions(imported(60, 2, call, status=1), "exceeds the limit of 10000000 nodes")
assert_mentions(imported(100, 1, CALL, status=1), "nest deeper than the limit of 64")
assert_mentions(imported(13, 1, LOOP, status=1), "loops nest deeper than the limit of 12")
imported(12, 1, LOOP, status=0)
imported(8, 2, CALL, status=0)


def switches(depth):
    graph = "versions { producer: 100 }" + fed("s0", "BOOL") + node("m0", "Identity", "y1")
    for i in range(1, depth + 1):
        graph += node(f"p{i}", "LogicalNot", f"s{i - 1}:{min(i - 1, 1)}")
        graph += node(f"s{i}", "Switch", f"p{i}", f"p{i}")
        graph += node(f"y{i}", "Merge", f"y{i + 1}" if i < depth else f"s{i}:1", f"s{i}:0")
    return scratch(".pbtxt", graph)


# Whatever is within the limits also fits a bundle, and reaches another task.
with Cluster(worker=1) as cluster:
    cluster.start_all()
    assert not run(switches(200), cluster.connect(), "--feed=s0=false", "--fetch=m0")["m0"]
error = tool("dtf-run", switches(202), "--feed=s0=false", "--fetch=m0", status=1).stderr
assert_mentions(error, "branches nest deeper than the limit of 200")
branches = [
    f"""func.func private @f{i}(%p: tensor<i1>) {{
      {"dtf.if %p : () {" * 70} func.call @f{i + 1}(%p) : (tensor<i1>) -> () {"} else {}" * 70} return }}"""
    for i in range(3)
]
ends = """func.func private @f3(%p: tensor<i1>) { return }
  func.func @main(%p: tensor<i1>) { func.call @f0(%p) : (tensor<i1>) -> () return }"""
assert_mentions(refused("\n".join(branches) + ends), "nest 210 deep, and the limit is 200")


def field(number, content):
    return bytes([number << 3 | 2, len(content) & 127 | 128, len(content) >> 7]) + content


attribute = b""
for _ in range(40):
    attribute = field(2, field(10, field(2, field(1, b"f") + attribute)))
for deep in (field(5, attribute), b"\x7b" * 200 + b"\x7c" * 200):
    graph = field(1, field(1, b"y") + field(2, b"NoOp") + deep)
    for container in (graph, field(2, graph), field(2, field(2, graph))):
        error = tool("dtf-run", scratch(".pb", container), "--target=y", status=1).stderr
        assert_mentions(error, "messages nest deeper than the limit of 100")
deep = 'node { name: "y" op: "NoOp" ' + 'attr { key: "f" value { func { ' * 40 + "} } }" * 40 + "}"
for container in ("%s", "graph_def { %s }", "meta_graphs { graph_def { %s } }"):
    error = tool("dtf-run", scratch(".pbtxt", container % deep), "--target=y", status=1).stderr
    assert_mentions(error, "limit of 100")
for start, words in [
    ("", "damaged or cut short"),
    ("node {}\n" * 99, "text cannot be larger than 2 GiB"),
]:
    os.truncate(huge := scratch(".pb", start), 1 << 31)
    assert_mentions(tool("dtf-run", huge, "--target=y", status=1).stderr, words)

GRAPH = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "Neg" input: "x" device: "/job:ps" }
"""
MARK = "\ufeff"
x = np.arange(6, dtype=np.float32).reshape(2, 3)
np.save(turned := scratch(".npy"), np.asfortranarray(x.astype(">f8")))
np.savez_compressed(packed := scratch(".npz"), x=x)
(ps,), (worker,) = Cluster(ps=1, worker=1).addresses.values()
for cluster, graph, feed in [
    (
        f'{MARK}{{\r\n"ps": ["grpc://{ps}"],\r\n"worker": [" {worker} "]\r\n}}\r\n',
        MARK + GRAPH,
        f"x={turned}",
    ),
    (
        f"{MARK} {{'ps': ['{ps}',],\n 'worker': ('{worker}',),  # the first\n}}\n",
        GRAPH.replace("\n", "\r\n"),
        packed,
    ),
]:
    got = run(
        scratch(".pbtxt", graph),
        f"--cluster={scratch('.json', cluster)}",
        f"--feed={feed}",
        "--fetch=y",
    )
    assert np.array_equal(got["y"], -x)

np.save(pickled := scratch(".npy"), np.array([1, None]))
np.savez(archive := scratch(".npz"), x=np.array([1, None]))
for feed in (f"x={pickled}", archive):
    said = tool(
        "dtf-run",
        scratch(".pbtxt", GRAPH),
        f"--feed={feed}",
        "--fetch=y",
        "--clear-devices",
        status=1,
    ).stderr
    assert_mentions(said, "pickled Python objects")

# Not every host has IPv6.
with contextlib.suppress(OSError), socket.create_server(("::1", 0), family=socket.AF_INET6):
    ps, worker = (address.replace("127.0.0.1", "[::1]") for address in (ps, worker))
cluster = scratch(".json", json.dumps({"ps": [ps], "worker": [f"grpc://{worker}"]}))
got = run(scratch(".pbtxt", GRAPH), f"--cluster={cluster}", f"--feed={packed}", "--fetch=y")
assert np.array_equal(got["y"], -x)
