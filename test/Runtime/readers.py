# Parsers, readers and staging areas in dtf's own language. A wait that is given up loses nothing.
# RUN: %python %s

import numpy as np
from harness import Cluster, assert_mentions, run, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """
!text = tensor<!dtf.string>
!texts = tensor<?x!dtf.string>
!names = !dtf.queue<!text>
!n = tensor<i64>
!ids = tensor<?xi64>
!indices = tensor<?x2xi64>

func.func @offer(%pattern: !text) {
  %names, %matched = dtf.match_files %pattern : !text -> !texts
  %queue = dtf.queue "names" : !names
  dtf.enqueue many %queue(%names : !texts) : !names
  return
}
func.func @rows(%count: !n) -> (!ids, !texts) {
  %queue = dtf.queue "names" : !names
  %reader = dtf.record_reader "reader" of lines header 1 : !dtf.reader
  %keys, %lines, %read = dtf.reader_read %reader from %queue count %count : !names -> !texts
  %ids, %words = dtf.parse_csv %lines : (!texts) -> (!ids, !texts)
  return %ids, %keys : !ids, !texts
}
func.func @examples(%records: !texts) -> (tensor<?x2xi64>, !ids, !ids) {
  %none = dtf.constant dense<-1> : !n
  %pairs, %ids, %splits = dtf.parse_example %records [dense "k" else %none, ragged "k"]
      : (!texts, !n) -> (tensor<?x2xi64>, !ids, !ids)
  return %pairs, %ids, %splits : tensor<?x2xi64>, !ids, !ids
}
func.func @stage(%x: !ids) {
  %area = dtf.staging_area "area" capacity 1 : !dtf.area
  dtf.stage %area (%x : !ids)
  return
}
func.func @unstage(%position: !n) -> tensor<2xi64> {
  %area = dtf.staging_area "area" capacity 1 : !dtf.area
  %key, %x, %done = dtf.unstage %area[%position] : (tensor<2xi64>)
  return %x : tensor<2xi64>
}
func.func @regroup(%at: !indices, %x: !ids, %shape: !ids, %shift: !n) -> !indices {
  %area = dtf.staging_area private "rows" keyed : !dtf.area
  %keys, %kept = dtf.stage_sparse %area(%at, %x, %shape) : !indices, !ids, !ids -> !ids
  %moved = dtf.add %keys, %shift : (!ids, !n) -> !ids
  %indices, %values, %dense, %taken = dtf.unstage_sparse %area[%moved] : !ids -> !indices, !ids, !ids
  return %indices : !indices
}
func.func @keyless(%x: !ids) {
  %area = dtf.staging_area private "area" keyed : !dtf.area
  dtf.stage %area (%x : !ids)
  return
}
func.func @fewer(%x: !ids) {
  %area = dtf.staging_area private "area" : !dtf.area
  dtf.stage %area (%x, %x : !ids, !ids)
  %key, %y, %done = dtf.unstage %area : (!ids)
  return
}
func.func @not_sparse(%x: !ids) {
  %area = dtf.staging_area private "area" : !dtf.area
  dtf.stage %area (%x : !ids)
  %taken:4 = dtf.unstage_sparse %area[%x] : !ids -> !indices, !ids, !ids
  return
}
func.func @two_names(%x: !texts) {
  %queue = dtf.queue private "names" : !dtf.queue<!texts>
  %reader = dtf.record_reader private "reader" of names : !dtf.reader
  dtf.enqueue %queue(%x : !texts) : !dtf.queue<!texts>
  %read:3 = dtf.reader_read %reader from %queue : !dtf.queue<!texts> -> !text
  return
}
func.func @crop(%x: !ids) -> tensor<?x?x?xui8> {
  %bytes = dtf.constant dense<""> : !text
  %image = dtf.decode_image %bytes window(%x : !ids) : tensor<?x?x?xui8>
  return %image : tensor<?x?x?xui8>
}
""",
)

with Cluster(worker=1) as cluster:
    cluster.start("worker")

    def step(entry: str, **feeds: object) -> list[list[object]]:
        results = run(PROGRAM, cluster.connect(), f"--entry={entry}", feeds=feeds)
        return [each.tolist() for each in results.values()]

    def failure(entry: str, *flags: str, **feeds: object) -> str:
        np.savez(inputs := scratch(".npz"), **feeds)
        flags = (cluster.connect(), f"--entry={entry}", f"--feed={inputs}", *flags)
        return tool("dtf-run", PROGRAM, *flags, status=1).stderr

    assert_mentions(failure("rows", "--timeout=0.2", count=1), "timeout")
    assert_mentions(failure("rows", count=-1), "cannot read -1 records")
    path = scratch(".csv", "id,word\n" + "".join(f"{i},w\n" for i in range(30000)) + "x,w\n")
    step("offer", pattern=path.encode())
    assert step("rows", count=1) == [[0], [f"{path}:2".encode()]]
    assert step("rows", count=29998)[0] == list(range(1, 29999))
    assert_mentions(failure("rows", count=9), "row 1: field 0: 'x' is not a valid i64")

    # There are enough of them for several threads.
    pair = b"\n\x0d\n\x0b\n\x01k\x12\x06\x1a\x04\n\x02\x05\x06"
    pairs, ids, splits = step("examples", records=np.array([pair, b""] * 10000))
    assert pairs == [[5, 6], [-1, -1]] * 10000 and ids == [5, 6] * 10000
    assert splits == [(i + 1) // 2 * 2 for i in range(20001)]

    assert_mentions(failure("unstage", "--timeout=0.2", position=0), "timeout")
    assert_mentions(failure("unstage", position=-1), "'area' has no position -1")
    step("stage", x=[1, 2])
    assert_mentions(failure("stage", "--timeout=0.2", x=[3]), "timeout")
    assert step("unstage", position=0) == [[1, 2]]
    step("stage", x=[4])
    assert_mentions(failure("unstage", position=0), "field 0 is i64[1], but i64[2] was expected")

    sparse = {"at": [[0, 1], [2, 0]], "x": [7, 8], "shape": [3, 2], "shift": 0}
    assert step("regroup", **sparse) == [sparse["at"]]
    for change, words in [
        ({"shift": 1}, "has nothing under the key 3"),
        ({"at": [[2, 0], [0, 1]]}, "index 1 of the sparse tensor is out of order"),
        ({"x": [7]}, "there are 1 values and 2 axes"),
        ({"shape": [-1, 2]}, "has no rows to split"),
    ]:
        assert_mentions(failure("regroup", **sparse | change), words)

    for entry, x, words in [
        ("keyless", [1], "'area' needs a key"),
        ("fewer", [1], "the item has 2 tensors, but 1 were expected"),
        ("not_sparse", [0], "the key 0 is not that of a sparse tensor of i64"),
        ("not_sparse", np.int64([]), "it needs at least one key"),
        ("two_names", [b"a", b"b"], "must be one file name, but holds 2"),
        ("crop", [1, 2], "the window must be 4 numbers, but is 2"),
    ]:
        assert_mentions(failure(entry, x=x), words)
