# The text that each pass prints goes through the next pass, and runs with the same results.
# RUN: %python %s

import numpy as np
from harness import run, scratch, tool

PROGRAM = """
!v = tensor<4xf32>
module attributes {dtf.cluster = #dtf.cluster<<"localhost:0", cpus = 2>>} {
  func.func private @loss(%x: !v) -> !v {
    %p = dtf.softmax %x : !v
    %y = dtf.mul %p, %x : !v
    return %y : !v
  }
  func.func @main(%x: !v) -> !v {
    %w = dtf.variable "w" : !v
    dtf.assign %w, %x : !v
    %y = dtf.scope on "/cpu:1" : (!v) {
      %loss = func.call @loss(%x) : (!v) -> !v
      dtf.yield %loss : !v
    }
    %dx = dtf.gradients %y by(%x) : (!v, !v) -> !v
    dtf.assign_add %w, %dx : !v
    %sum, %read = dtf.read %w : !v
    return %sum : !v
  }
}"""
PASSES = """inline dtf-flatten-scopes dtf-differentiate dtf-order-effects dtf-prune dtf-place
dtf-simplify-tokens dtf-reduce-traffic dtf-insert-send-recv dtf-partition dtf-verify-plan
dtf-insert-checks dtf-decompose canonicalize cse dtf-fuse-epilogues dtf-fuse dtf-fuse-rows
dtf-offload dtf-convert-to-linalg dtf-convert-to-gpu dtf-insert-copies dtf-schedule
dtf-plan-memory"""
CLUSTER = scratch(".json", '{"localhost": [{"cpus": 2}]}')

x = np.float32([1, 2, 3, 4])
p = np.exp(x) / np.exp(x).sum()
expected = x + p * (1 + x - p @ x)
text = PROGRAM
for name in PASSES.split():
    before, text = text, tool("dtf-opt", f"--{name}", input=text).stdout
    if text != before:
        result = run(scratch(".mlir", text), f"--cluster={CLUSTER}", feeds={"x": x})
        np.testing.assert_allclose(result["sum"], expected, rtol=1e-5, err_msg=name)
