# The ops on sparse tensors agree with NumPy, and say what is wrong with their operands.
# RUN: %python %s

import numpy as np
from definitions import instruction_sets
from harness import Cluster, assert_mentions, run, scratch, tool

PROGRAM = scratch(
    ".mlir",
    """
!n = tensor<i64>
!ids = tensor<?xi64>
!indices = tensor<?x?xi64>
!vector = tensor<?xf32>
!matrix = tensor<?x?xf32>
!list = tensor<?x!dtf.box>
!texts = tensor<?x!dtf.string>
!sums = !dtf.accumulator<tensor<9x?xf32>>

func.func @multiply(%rows: !ids, %columns: tensor<?xi32>, %values: !vector, %x: !matrix, %n: !n)
    -> (!matrix, tensor<?x?xi8>) {
  %y = dtf.sparse_matmul [%rows, %columns] values(%values : !vector), %x count %n
      : !ids, tensor<?xi32>, !matrix -> !matrix
  %bytes = dtf.cast %x : (!matrix) -> tensor<?x?xi8>
  %z = dtf.sparse_matmul [%rows, %columns], %bytes count %n
      : !ids, tensor<?xi32>, tensor<?x?xi8> -> tensor<?x?xi8>
  return %y, %z : !matrix, tensor<?x?xi8>
}
func.func @sort(%indices: !indices) -> !ids {
  %order = dtf.argsort %indices : (!indices) -> !ids
  return %order : !ids
}
func.func @reshape(%indices: !indices, %old: !ids, %new: !ids) -> (!indices, !ids) {
  %moved, %shape = dtf.reshape_indices %indices from %old to %new
      : (!indices, !ids, !ids) -> (!indices, !ids)
  return %moved, %shape : !indices, !ids
}
func.func @fill(%indices: !indices, %n: !n) -> (!indices, tensor<?xi1>, !ids) {
  %filled, %empty, %positions = dtf.fill_empty_rows %indices count %n
      : (!indices) -> (!indices, tensor<?xi1>, !ids)
  return %filled, %empty, %positions : !indices, tensor<?xi1>, !ids
}
func.func @items(%x: !ids, %lengths: !ids) -> (!ids, !ids) {
  %parts = dtf.split_items %x by %lengths : (!ids, !ids) -> !list
  %texts = dtf.encode_items %parts : (!list) -> !texts
  %again = dtf.decode_items %texts : (!texts) -> !list
  %y, %found = dtf.concat_items %again : (!list) -> (!ids, !ids)
  return %y, %found : !ids, !ids
}
func.func @decode(%texts: !texts) -> !ids {
  %parts = dtf.decode_items %texts : (!texts) -> !list
  %y, %lengths = dtf.concat_items %parts : (!list) -> (!ids, !ids)
  return %y : !ids
}
func.func @encode_unset(%n: !n) -> !texts {
  %unset = dtf.list length %n : !list
  %texts = dtf.encode_items %unset : (!list) -> !texts
  return %texts : !texts
}
func.func @add(%ids: !ids, %rows: !matrix, %step: !n) {
  %a = dtf.accumulator "a" sparse : !sums
  dtf.accumulate_rows %a[%ids], %rows step %step : !sums, !ids, !matrix
  return
}
func.func @mean(%n: !n) -> (!ids, !matrix) {
  %a = dtf.accumulator "a" sparse : !sums
  %ids, %rows, %done = dtf.take_rows %a count %n : !sums -> !ids, !matrix
  return %ids, %rows : !ids, !matrix
}
func.func @whole(%n: !n) -> tensor<9x?xf32> {
  %a = dtf.accumulator "a" sparse : !sums
  %all, %done = dtf.take %a count %n : !sums
  return %all : tensor<9x?xf32>
}
""",
)
random = np.random.default_rng(0)

for name in instruction_sets():
    rows, columns = np.sort(random.integers(0, 5, 700)), random.integers(0, 7, 700, np.int32)
    rows[::50] = 6
    values, x = np.float32(random.normal(size=700)), np.float32(random.integers(-9, 9, (7, 31)))
    feeds = {"rows": rows, "columns": columns, "values": values, "x": x, "n": np.int64(8)}
    y, z = run(PROGRAM, "--entry=multiply", f"--instruction-set={name}", feeds=feeds).values()
    wanted, wrapped = np.zeros((8, 31)), np.zeros((8, 31), np.int8)
    np.add.at(wanted, rows, x[columns] * values[:, None])
    np.add.at(wrapped, rows, x[columns].astype(np.int8))
    np.testing.assert_allclose(y, wanted, atol=1e-3)
    np.testing.assert_array_equal(z, wrapped)

with Cluster(worker=1) as cluster:
    cluster.start("worker")

    def flags(entry: str, feeds: dict[str, object]) -> list[str]:
        arrays = {key: np.asarray(value) for key, value in feeds.items()}
        floats = {key: np.float32(each) for key, each in arrays.items() if each.dtype.kind == "f"}
        np.savez(file := scratch(".npz"), **arrays | floats)
        return [PROGRAM, cluster.connect(), f"--entry={entry}", f"--feed={file}"]

    def call(entry: str, **feeds: object) -> list[object]:
        return [value.tolist() for value in run(*flags(entry, feeds)).values()]

    def fails(words: str, entry: str, **feeds: object) -> None:
        assert_mentions(tool("dtf-run", *flags(entry, feeds), status=1).stderr, words)

    product = {"rows": [0, 1], "columns": np.int32([0, 0]), "values": [1.0, 2.0], "x": [[1.0]]}
    fails("the entries' rows: indices[1] = 1 is not in [0, 1)", "multiply", **product, n=1)
    fails("[-2, 1] is not a possible shape", "multiply", **product, n=-2)
    fails("2 rows, 2 columns and 1 values", "multiply", **product | {"values": [1.0]}, n=2)
    fails("columns: indices[0] = -1", "multiply", **product | {"columns": np.int32([-1, 0])}, n=2)

    indices = random.integers(-2, 3, (200, 3))
    assert call("sort", indices=indices) == [np.lexsort(indices.T[::-1]).tolist()]

    # The dense tensor may be far larger than any memory.
    huge = 2**40
    assert call("reshape", indices=[[3, huge - 1]], old=[4, huge], new=[-1, 2]) == [
        [[2 * huge - 1, 1]],
        [2 * huge, 2],
    ]
    for new in ([4], [-1, 4], [-1, -1], [0, -1], [huge, huge]):
        fails(
            "reshape a sparse tensor from [2, 3]", "reshape", indices=[[0, 0]], old=[2, 3], new=new
        )
    fails("do not fit the dense shape [6]", "reshape", indices=[[0, 0]], old=[6], new=[6])
    fails("cannot have entries", "reshape", indices=[[0]], old=[0], new=[3, 0])

    assert call("fill", indices=[[2, 5], [0, 7], [2, 1]], n=4) == [
        [[0, 7], [1, 0], [2, 5], [2, 1], [3, 0]],
        [False, True, False, True],
        [2, 0, 3],
    ]
    fails("entry 1 is in row 2, which is not in [0, 2)", "fill", indices=[[0], [2]], n=2)
    fails("rank 1 cannot have -1 rows", "fill", indices=[[0]], n=-1)

    assert call("items", x=[4, 5, 6], lengths=[2, 0, 1]) == [[4, 5, 6], [2, 0, 1]]
    fails("part 1 has the length 2, but 1 rows are left", "items", x=[4, 5, 6], lengths=[2, 2])
    fails("the lengths add up to 2, but there are 3", "items", x=[4, 5, 6], lengths=[2])
    fails("item 0 is unset", "encode_unset", n=1)
    fails("string 0: it is not a TensorProto", "decode", texts=[b"\xff"])
    # One f32, and then 2^28 i64s of which none is listed.
    fails("item 0 is f32[1], but", "decode", texts=[b"\x08\x01\x12\x04\x12\x02\x08\x01"])
    endless = b"\x08\x09\x12\x08\x12\x06\x08\x80\x80\x80\x80\x01"
    fails("12 bytes cannot hold the shape [268435456]", "decode", texts=[endless])

    call("add", ids=[1, 4], rows=[[1.0], [2.0]], step=0)
    fails("needs f32[1, 1] for these indices", "add", ids=[1], rows=[[1.0, 2.0]], step=0)
    fails("indices[0] = 9 is not in [0, 9)", "add", ids=[9], rows=[[1.0]], step=0)
    fails("is for rows, and not for whole gradients", "whole", n=1)
    call("add", ids=[0, 4], rows=[[8.0], [4.0]], step=0)
    assert call("mean", n=2) == [[0, 1, 4], [[8], [1], [3]]]
    # The accumulator has moved on, so the first of these is stale.
    call("add", ids=[2], rows=[[5.0]], step=0)
    call("add", ids=[3], rows=[[6.0]], step=1)
    assert call("mean", n=1) == [[3], [[6]]]
