# Rotary embeddings agree with NumPy, for any order of the axes and any broadcast.
# RUN: %python %s

import numpy as np
from harness import assert_mentions, scratch, tool
from op_lists import Program

rng = np.random.default_rng(0)


def some_of(shape):
    sizes = [size if rng.random() < 0.7 else 1 for size in shape[:3]]
    return np.float32(rng.standard_normal([*sizes, shape[3]]))


program = Program()
for depth in (2, 6, 16, 46, 64, 128):
    for shape in ((2, 3, 5, depth), (3, 40, 70, depth)):
        x, cosines, sines = (some_of(shape) for _ in range(3))
        axes, negates = [*map(int, rng.permutation(3)), 3], rng.random() < 0.5
        low, high = np.split(x, 2, -1)
        program.add(
            f"dtf.rotary {{}} axes {axes} cosines {{}} sines {{}}{' negating' * negates}",
            [np.ascontiguousarray(x.transpose(np.argsort(axes))), cosines, sines],
            x * cosines + np.concatenate([-high if negates else high, low], -1) * sines,
        )
program.check()

# Open sizes that do not fit fail the step.
OPEN = """!t = tensor<1x1x?x2xf32>
func.func @main(%x: !t, %table: !t) -> !t {
  %y = dtf.rotary %x cosines %table sines %table : (!t, !t, !t) -> !t
  return %y : !t
}"""
feeds = ["--feed=x=[[[[1, 2], [3, 4]]]]", "--feed=table=[[[[1, 2], [3, 4], [5, 6]]]]"]
failure = tool("dtf-run", scratch(".mlir", OPEN), *feeds, status=1).stderr
assert_mentions(failure, "'y'", "size 2 meets size 3")
