# Hand-written ops on strings, classes and boxes work, and what only the run knows is checked.
# RUN: %python %s

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool

PROGRAM = r"""
!s = tensor<?x!dtf.string>
!t = tensor<!dtf.string>
!table = tensor<?x?x!dtf.string>
!n = tensor<i64>
!ns = tensor<?xi64>
!m = tensor<?x?xi64>
!f = tensor<f32>
!fs = tensor<?xf32>

func.func @words(%x: !s, %pattern: !t, %blank: !t, %space: !t) -> (!m, !s, !ns, tensor<?xi1>) {
  %lower = dtf.edit_strings lower %x utf8 : !s
  %clean = dtf.regex_replace %lower, %pattern by %blank : !s
  %where, %words, %shape = dtf.split_strings %clean at any_of %space skips_empty : (!s, !t) -> (!m, !s, !ns)
  %lengths = dtf.string_length %words utf8 : (!s) -> !ns
  %matches = dtf.regex_match %x, %pattern : (!s) -> tensor<?xi1>
  return %where, %words, %lengths, %matches : !m, !s, !ns, tensor<?xi1>
}
func.func @hashes(%x: !s) -> (!ns, !ns, !ns, !ns) {
  %farm = dtf.hash farm %x buckets 10 : (!s) -> !ns
  %murmur = dtf.hash murmur %x buckets 10 : (!s) -> !ns
  %sip = dtf.hash sip %x buckets 10 key [98765, 132] : (!s) -> !ns
  %where, %crossed, %shape = dtf.cross dense(%x, %farm) buckets 1000 key 956888297470 : (!s, !ns) -> (!m, !ns, !ns)
  return %farm, %murmur, %sip, %crossed : !ns, !ns, !ns, !ns
}
func.func @cross(%i: !m, %v: !s, %shape: !ns, %other: !ns) -> !s {
  %y:3 = dtf.cross sparse(%i, %v, %shape, %i, %v, %other) separator "+"
      : (!m, !s, !ns, !m, !s, !ns) -> (!m, !s, !ns)
  return %y#1 : !s
}
func.func @huge(%x: !m) -> !ns {
  %y:3 = dtf.cross dense(%x, %x, %x, %x, %x, %x) : (!m, !m, !m, !m, !m, !m) -> (!m, !ns, !ns)
  return %y#1 : !ns
}
func.func @substring(%x: !s, %n: !ns) -> !s {
  %y = dtf.substring %x from %n length %n : (!s, !ns, !ns) -> !s
  return %y : !s
}
func.func @join(%x: !table, %n: !ns, %count: !n) -> !table {
  %y = dtf.join_segments %x by %n count %count separator "-" : (!table, !ns, !n) -> !table
  return %y : !table
}
func.func @ngrams(%x: !s, %n: !ns) -> !s {
  %y, %splits = dtf.ngrams %x splits %n widths [2] separator " " padding 1 left "<" right ">" : (!s, !ns) -> (!s, !ns)
  return %y : !s
}
func.func @no_widths(%x: !s, %n: !ns) -> !s {
  %y, %splits = dtf.ngrams %x splits %n widths [] padding -1 keeps_short : (!s, !ns) -> (!s, !ns)
  return %y : !s
}
func.func @wide(%x: !s, %n: !ns) -> !s {
  %y, %splits = dtf.ngrams %x splits %n widths [2000000000] separator " " padding -1 : (!s, !ns) -> (!s, !ns)
  return %y : !s
}
func.func @unicode(%x: !s, %shift: tensor<i32>) -> !s {
  %splits, %points, %starts = dtf.decode_utf8 %x errors strict : (!s) -> (!ns, tensor<?xi32>, !ns)
  %moved = dtf.add %points, %shift : (tensor<?xi32>, tensor<i32>) -> tensor<?xi32>
  %y = dtf.encode_utf8 %moved splits %splits errors strict : (tensor<?xi32>, !ns) -> !s
  return %y : !s
}
func.func @search(%x: !m, %sorted: !m) -> !m {
  %y = dtf.search_sorted %x in %sorted left : (!m, !m) -> !m
  return %y : !m
}
func.func @boxes(%x: tensor<?x?xf32>, %scores: !fs, %overlap: !f) -> !ns {
  %all = dtf.dim %scores axis 0 : !fs
  %zero = dtf.constant dense<0.0> : !f
  %y, %kept = dtf.non_max_suppression %x, %scores count %all overlap %overlap threshold %zero sigma %zero
      : (tensor<?x?xf32>, !fs) -> (!ns, !fs)
  return %y : !ns
}
func.func @shuffle(%count: !n) -> !ns {
  %y, %drawn = dtf.random_permutation sizes(%count) seed 1 : !ns
  return %y : !ns
}
func.func @sample(%x: !ns, %w: !fs) -> !ns {
  %y, %true, %own, %drawn = dtf.sample_candidates fixed %x weights(%w : !fs) count 2 range 3 unique seed 1
      : !ns -> !ns, !fs, !fs
  return %y : !ns
}
"""
# What is printed must parse again.
printed = tool("dtf-opt", scratch(".mlir", PROGRAM), "--mlir-print-debuginfo").stdout
bundle = scratch(".dtfb")
tool("dtf-compile", scratch(".mlir", printed), "--cpu=native", "--worker_hosts=w:1", "-o", bundle)

WORDS = {"x": ["ΟΔΟΣ, Straße!".encode(), b"", b"?"], "blank": b"", "space": b" "}
SPARSE = {"i": [[0, 0], [0, 1], [2**40, 0]], "v": [b"a", b"b", b"c"], "shape": [2**50, 2]}
PAIR = [b"ab", b"c"]
BOXES = {
    "x": np.float32([[0, 0, 2, 2], [2, 2, 0, 0.5], [5, 5, 6, 6]]),
    "scores": np.float32([1, 3, 2]),
}


def weights(*values: float) -> dict[str, object]:
    return {"x": [0], "w": np.float32(values)}


with Cluster(worker=1) as cluster:
    cluster.start("worker")

    def call(entry: str, **feeds: object) -> dict[str, list]:
        results = run(bundle, cluster.connect(), f"--entry={entry}", feeds=feeds)
        return {name: value.tolist() for name, value in results.items()}

    assert call("words", **WORDS, pattern=rb"\pP") == {
        "where": [[0, 0], [0, 1]],
        "where:1": ["οδος".encode(), "straße".encode()],
        "lengths": [4, 6],
        "matches": [False, False, True],
    }
    # These are TensorFlow's. Trained weights depend on them.
    assert call("hashes", x=[b"a", b"b", b"c"]) == {
        "farm": [9, 2, 2],
        "murmur": [8, 0, 7],
        "sip": [4, 2, 8],
        "where:1": [628, 357, 523],
    }
    # The time follows the entries, and not the number of rows.
    assert call("cross", **SPARSE, other=[2**50, 9])["y:1"] == b"a+a a+b b+a b+b c+c".split()
    assert call("substring", x=PAIR, n=[1, -1])["y"] == [b"b", b"c"]
    assert call("join", x=[[b""], [b"a"], [b"b"]], n=[1, 1, 0], count=2)["y"] == [[b"b"], [b"-a"]]
    assert call("ngrams", x=PAIR, n=[0, 2])["y"] == [b"< ab", b"ab c", b"c >"]
    assert call("unicode", x=["aü".encode()], shift=np.int32(1))["y"] == ["bý".encode()]
    assert call("search", x=[[1, 2, 9]], sorted=[[1, 1, 5]])["y"] == [[0, 2, 3]]
    assert call("boxes", **BOXES, overlap=np.float32(0.5))["y"] == [1, 2]
    order = call("shuffle", count=50)["y"]
    assert order != sorted(order) == list(range(50))
    assert sorted(call("sample", **weights(1, 0, 5))["y"]) == [0, 2]

    for entry, feeds, message in [
        ("words", {**WORDS, "pattern": b"(a"}, "'(a' is not a regular expression: missing )"),
        ("cross", {**SPARSE, "other": [2**51, 2]}, f"column 1 has {2**51} rows, but the first"),
        (
            "cross",
            {**SPARSE, "other": [3, 2]},
            "column 1: its rows must be in order and less than 3",
        ),
        ("cross", {**SPARSE, "other": [-1, 2]}, "column 1: it cannot have -1 rows"),
        ("cross", {**SPARSE, "other": [3]}, "column 1: it is no sparse matrix"),
        ("huge", {"x": np.zeros([1, 2000], np.int64)}, "out of memory: the cross has"),
        ("substring", {"x": PAIR, "n": [0, 2]}, "is out of range for string 1, which has 1 bytes"),
        ("substring", {"x": PAIR, "n": [0]}, "the shape [2], but their starts or lengths [1]"),
        ("join", {"x": [PAIR], "n": [0, 0], "count": 1}, "there are 1 rows, but 2 segment numbers"),
        ("join", {"x": [PAIR], "n": [4], "count": 1}, "= 4 is not in [0, 1)"),
        ("ngrams", {"x": PAIR, "n": [0, 3, 2]}, "must rise from 0 to 2, but are [0, 3, 2]"),
        ("no_widths", {"x": PAIR, "n": [0, 2]}, "a short row cannot have the padding -1"),
        ("wide", {"x": PAIR, "n": [0, 2]}, "out of memory"),
        ("unicode", {"x": [b"a", b"b\xff"], "shift": np.int32(0)}, "string 1: the UTF-8 at byte 1"),
        ("unicode", {"x": PAIR, "shift": np.int32(-99)}, "row 0 has -2, which is not a Unicode"),
        ("search", {"x": [[1], [2]], "sorted": [[1]]}, "have 2 rows, but there are 1 sorted ones"),
        ("boxes", {**BOXES, "overlap": np.float32(2)}, "from 0 to 1, but they are 3, 0 and 2"),
        ("boxes", {**BOXES, "scores": np.float32([1]), "overlap": np.float32(1)}, "shape [1, 4]"),
        ("shuffle", {"count": 2**33}, "at most 4294967295 elements can be shuffled"),
        ("sample", {**weights(1, 1, 1), "x": [3]}, "among the true classes"),
        ("sample", weights(1e30, 0, 1e-30), "gave only 1 of 2 unique classes"),
        ("sample", weights(1, 1), "the range is 3, but there are 2 weights"),
        ("sample", weights(1, -1, 1), "class 1 cannot have the weight -1"),
        ("sample", weights(0, 1, 0), "cannot draw 2 unique classes, since only 1 have a weight"),
    ]:
        np.savez(path := scratch(".npz"), **feeds)
        command = ["dtf-run", bundle, cluster.connect(), f"--entry={entry}", f"--feed={path}"]
        assert_mentions(tool(*command, status=1).stderr, message)
