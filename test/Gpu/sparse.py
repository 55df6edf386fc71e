# A GPU multiplies by a sparse matrix and takes repeated rows in turn, and its host orders the indices.
# RUN: %python %s

import numpy as np
from harness import run, scratch
from standin import ON_CPU, assert_same, calls_of, kinds_of

SOURCE = """
!ids = tensor<?xi64>
!rows = tensor<?x3xf32>
!table = tensor<7x3xf32>
func.func @main(%indices: tensor<?x2xi64>, %values: tensor<?xf32>, %x: !table) -> (!rows, !table) {
  %zero = dtf.constant dense<0> : tensor<i64>
  %one = dtf.constant dense<1> : tensor<i64>
  %count = dtf.constant dense<6> : tensor<i64>
  %order = dtf.argsort %indices : (tensor<?x2xi64>) -> !ids
  %sorted = dtf.gather %indices[%order] axis 0 : (tensor<?x2xi64>, !ids) -> tensor<?x2xi64>
  %rows = dtf.gather %sorted[%zero] axis 1 : (tensor<?x2xi64>, tensor<i64>) -> !ids
  %columns = dtf.gather %sorted[%one] axis 1 : (tensor<?x2xi64>, tensor<i64>) -> !ids
  %y = dtf.sparse_matmul[%rows, %columns] values(%values : tensor<?xf32>), %x count %count
      : !ids, !ids, !table -> !rows
  %v = dtf.variable "v" : !table
  dtf.assign %v, %x : !table
  %ids = dtf.constant dense<[2, 0, 2, 5, 2, 0]> : tensor<6xi64>
  %updated, %done = dtf.update %v rows(%ids : tensor<6xi64>) : !table {
  ^bb0(%old: tensor<6x3xf32>):
    %new = dtf.sub %y, %old : (!rows, tensor<6x3xf32>) -> tensor<6x3xf32>
    dtf.yield %new : tensor<6x3xf32>
  }
  %all, %read = dtf.read %v : !table
  return %y, %all : !rows, !table
}
"""
program, random = scratch(".mlir", SOURCE), np.random.default_rng(0)
feeds = {
    "indices": random.integers(0, [2, 7], (600, 2)) * [5, 1],
    "values": np.float32(random.random(600)),
    "x": np.float32(random.random((7, 3))),
}
assert_same(run(program, feeds=feeds), run(program, ON_CPU, feeds=feeds))
np.savez(file := scratch(".npz"), **feeds)
assert kinds_of(calls_of(program, f"--feed={file}"))["launch"] > 0
