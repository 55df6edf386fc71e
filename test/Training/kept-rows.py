# A checkpoint keeps the rows in a sparse accumulator, and how many gradients went into each.
# RUN: %python %s

import tempfile

from harness import assert_mentions, run, scratch, tool

HEAD = """
!sums = !dtf.accumulator<tensor<?xf32>>
func.func @init() {
  %v = dtf.variable "v" : tensor<f32>
  %zero = dtf.constant dense<0.0> : tensor<f32>
  dtf.assign %v, %zero : tensor<f32>
  return
}
func.func @main(%ids: tensor<?xi64>, %rows: tensor<?xf32>, %takes: tensor<i1>) -> tensor<?xf32> {
  %step = dtf.constant dense<0> : tensor<i64>
  %one = dtf.constant dense<1> : tensor<i64>
"""
SPARSE = """%a = dtf.accumulator "a" sparse : !sums
  dtf.accumulate_rows %a[%ids], %rows step %step : !sums, tensor<?xi64>, tensor<?xf32>
  %mean = dtf.if %takes : (tensor<?xf32>) {
    %indices, %all, %done = dtf.take_rows %a count %one : !sums -> tensor<?xi64>, tensor<?xf32>
    dtf.yield %all : tensor<?xf32>
  } else {
    dtf.yield %rows : tensor<?xf32>
  }
  return %mean : tensor<?xf32>
}"""
DENSE = """%a = dtf.accumulator "a" : !sums
  dtf.accumulate %a, %rows step %step : !sums, tensor<?xf32>
  return %rows : tensor<?xf32>
}"""

with tempfile.TemporaryDirectory() as folder:

    def step(body: str, ids: list[int], rows: list[int], takes: str = "false") -> list[str]:
        feeds = (f"--feed=ids={ids}", f"--feed=rows={rows}", f"--feed=takes={takes}")
        return [scratch(".mlir", HEAD + body), f"--logdir={folder}", "--steps=1", *feeds]

    run(*step(SPARSE, [1, 4], [1, 2]))
    run(*step(SPARSE, [4], [6]))
    assert_mentions(
        tool("dtf-run", *step(DENSE, [0], [0]), status=1).stderr, "do not fit accumulator 'a'"
    )
    assert run(*step(SPARSE, [0, 4], [5, 1], "true"))["mean"].tolist() == [5, 1, 3]
