# A long sum keeps its digits, whichever loops it runs along.
# RUN: %python %s

import numpy as np
from programs import function, run_on_each_set, tensor_type

LONG = (1 << 20) + 37
# The sizes of the terms, which are all 0.1, and the axes to sum.
CASES = [
    ([8 * LONG], [0]),
    ([2, 4 * LONG], [1]),
    ([LONG, 3], [0]),
    ([LONG, 2, 3], [0, 2]),
    ([1100, 2, 1100, 3], [0, 2]),
]
lines, results, counts = [], {}, {}
feeds = {"x": np.float32(0.1)}
for index, (shape, axes) in enumerate(CASES):
    feeds |= {f"n{size}": np.int64(size) for size in shape}
    for name, declared in [(f"static{index}", shape), (f"open{index}", [None] * len(shape))]:
        terms = tensor_type(declared, np.float32)
        sizes = "" if declared[0] else f"sizes({', '.join(f'%n{size}' for size in shape)})"
        results[name] = tensor_type(np.delete(declared, axes), np.float32)
        lines.append(f"%{name}_terms = dtf.broadcast %x {sizes} : (tensor<f32>) -> {terms}")
        lines.append(
            f"%{name} = dtf.reduce sum %{name}_terms axes {axes} : ({terms}) -> {results[name]}"
        )
        counts[name] = np.prod(np.take(shape, axes))

arguments = {name: tensor_type([], value.dtype) for name, value in feeds.items()}
for cpu, totals in run_on_each_set(function(arguments, lines, results), feeds):
    for name, total in totals.items():
        np.testing.assert_allclose(total, 0.1 * counts[name], 1e-5, err_msg=f"{name} on {cpu}")
