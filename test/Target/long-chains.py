# A program with very many costly ops calls them where a short one inlines them, to the same result.
# RUN: %python %s

import numpy as np
from harness import run, scratch, tool
from programs import function

TYPE = "tensor<?xf32>"
PIPELINES = ["--dtf-partition-pipeline", "--dtf-lowering-pipeline", "--dtf-kernel-pipeline"]
numbers = np.random.default_rng(0)
OPS = numbers.choice(["sin", "tanh", "log1p", "expm1", "tan"], 400)


def chain(ops):
    lines = [f"%x{i + 1} = dtf.{op} %x{i} : {TYPE}" for i, op in enumerate(ops)]
    return scratch(".mlir", function({"x0": TYPE}, lines, {f"x{len(ops)}": TYPE}))


def apply(ops, x):
    [y] = run(chain(ops), feeds={"x0": x}).values()
    return y


assert "@math.tanh" in tool("dtf-opt", chain(OPS), *PIPELINES).stdout
assert "@math.tanh" not in tool("dtf-opt", chain(OPS[:200]), *PIPELINES).stdout
x = numbers.uniform(0, 0.01, 37).astype(np.float32)
whole = apply(OPS, x)
assert len(set(whole)) == len(x)
np.testing.assert_array_equal(whole, apply(OPS[200:], apply(OPS[:200], x)))

# A very long loop of scalars is cut into kernels too.
for length, is_native in [(1000, True), (1100, False)]:
    body = "\n".join(f"%x{i + 1} = dtf.sin %x{i} : !s" for i in range(length))
    loop = f"""!s = tensor<f32>
func.func @main(%x: !s, %limit: !s) -> !s {{
  %y = dtf.while(%x) : (!s) -> !s {{
  ^bb0(%a: !s):
    %goes_on = dtf.compare gt %a, %limit : (!s, !s) -> tensor<i1>
    dtf.condition(%goes_on) %a : !s
  }} do {{
  ^bb0(%x0: !s):
    {body}
    dtf.yield %x{length} : !s
  }}
  return %y : !s
}}"""
    assert (
        "scf.while" in tool("dtf-opt", scratch(".mlir", loop), *PIPELINES[:2]).stdout
    ) == is_native
