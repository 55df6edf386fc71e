# Training gives the same table whether or not it is on a ps, which gets each id once.
# RUN: %python %s

import numpy as np
from harness import Cluster, run, scratch

SOURCE = """
!table = tensor<500x4xf32>
func.func @main(%start: !table, %ids: tensor<?x3xi32>) -> !table {
  %v = dtf.variable "v" HOME : !table
  dtf.assign %v, %start : !table
  %table, %read = dtf.read %v : !table
  %rows = dtf.gather %table[%ids] axis 0 : (!table, tensor<?x3xi32>) -> tensor<?x3x4xf32>
  %sums = dtf.scan sum %rows axis 1 : tensor<?x3x4xf32>
  %bent = dtf.sin %sums : tensor<?x3x4xf32>
  %rate = dtf.constant dense<0.1> : tensor<f32>
  dtf.minimize %bent by sgd(%rate) : tensor<?x3x4xf32>, tensor<f32>
  %after, %again = dtf.read %v : !table
  return %after : !table
}
"""
random = np.random.default_rng(0)
feeds = {
    "start": np.float32(random.random((500, 4))),
    "ids": random.integers(0, 40, (100, 3), np.int32),
}
wanted = run(scratch(".mlir", SOURCE.replace("HOME", "")), feeds=feeds)["after"]
assert (wanted[:40] != feeds["start"][:40]).any()
with Cluster(ps=1, worker=1) as cluster:
    cluster.start_all()
    program = scratch(".mlir", SOURCE.replace("HOME", 'on "/job:ps"'))
    got = run(program, cluster.connect(), feeds=feeds)["after"]
np.testing.assert_allclose(got, wanted, atol=1e-5)
