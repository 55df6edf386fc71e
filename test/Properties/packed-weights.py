# Weights that are held only in a product's order give the same results, whatever reads them next.
# RUN: %python %s

import re

import numpy as np
from harness import Cluster, run, scratch, tool
from weighty import compiled, constant, layers, tensor, whole_numbers

rng = np.random.default_rng(3)

# Few and many rows, both orders, ragged panels, and rows that are mostly zeros.
feeds, expected, body = {}, {}, ""
for case in range(24):
    dtype = np.float64 if case % 6 == 5 else np.float32
    rows, transposed = int(rng.choice([1, 2, 7, 70, 130])), case % 2 == 1
    columns = int(rng.choice([64, 256, 257, 301, 384]))
    depth = 16384 // columns + int(rng.integers(1, 90))
    w = whole_numbers(rng, *[depth, columns][:: -1 if transposed else 1], dtype=dtype)
    x = whole_numbers(rng, rows, depth, dtype=dtype) * (rng.random((rows, depth)) < rng.random())
    feeds[f"x{case}"], expected[f"y{case}"] = x, x @ (w.T if transposed else w)
    body += constant(f"w{case}", w)
    body += f"  %y{case} = dtf.matmul %x{case}, %w{case} {'transposed' * transposed} : "
    body += f"({tensor(x.shape, dtype)}, {tensor(w.shape, dtype)}) -> "
    body += tensor([rows, columns], dtype) + "\n"
for case, (taps, channels, columns) in enumerate([(1, 80, 260), (2, 70, 64)], 24):
    w, x = whole_numbers(rng, taps, taps, channels, columns), whole_numbers(rng, 2, 7, 6, channels)
    patches = np.lib.stride_tricks.sliding_window_view(x, (taps, taps), (1, 2))
    feeds[f"x{case}"] = x
    expected[f"y{case}"] = y = np.einsum("nhwcij,ijco->nhwo", patches, w)
    body += constant(f"w{case}", w)
    body += f"  %y{case} = dtf.conv %x{case}, %w{case} : "
    body += f"({tensor(x.shape)}, {tensor(w.shape)}) -> {tensor(y.shape)}\n"
arguments = ", ".join(f"%{name}: {tensor(x.shape, x.dtype)}" for name, x in feeds.items())
results = ", ".join(tensor(y.shape, y.dtype) for y in expected.values())
program = scratch(
    ".mlir",
    f"func.func @main({arguments}) -> ({results}) {{\n{body}"
    f"  return {', '.join('%' + name for name in expected)} : {results}\n}}\n",
)
for source in (program, compiled(program)):
    np.testing.assert_equal(run(source, "--steps=2", feeds=feeds), expected)


def peak_mib(cluster):
    status = tool("dtf-run", "--status", cluster.connect()).stdout
    return float(re.search(r"peaked at ([\d.]+) MiB", status)[1])


# Constants and variables alike are held once.
weights = [whole_numbers(rng, 512, 512) for _ in range(8)]
with Cluster(worker=1) as cluster:
    cluster.start_all()
    bundle = compiled(layers(weights), f"--cluster={cluster.file}")
    run(bundle, cluster.connect(), "--steps=4", feeds={"x": np.zeros((2, 512), "f")})
    assert 8 <= peak_mib(cluster) < 10, peak_mib(cluster)

NAMES = [f"w{i}" for i in range(8)]
DECLARED = "".join(f'  %{name} = dtf.variable "{name}" : !w\n' for name in NAMES)
CHAIN = "".join(
    f"  %v{i}, %read{i} = dtf.read %w{i} : !w\n"
    f"  %p{i} = dtf.matmul %x, %v{i} FLAG : (!x, !w) -> !x\n"
    f"  %s{i + 1} = dtf.add %s{i}, %p{i} : !x\n"
    for i in range(8)
)
SERVE = f"""(%x: !x) -> !x {{ {DECLARED}
  %s0 = dtf.constant dense<0.0> : !x
  {CHAIN}
  return %s8 : !x
}}"""
program = scratch(
    ".mlir",
    f"""
!w = tensor<512x512xf32>
!x = tensor<2x512xf32>
func.func @set(%w: !w) {{ {DECLARED}
  %s0 = dtf.identity %w : !w
  {"".join(f"%s{i + 1} = dtf.add %s{i}, %w : !w dtf.assign %w{i}, %s{i + 1} : !w " for i in range(8))}
  return
}}
func.func @change() -> !w {{ {DECLARED}
  %one = dtf.constant dense<1.0> : !w
  dtf.assign_add %w0, %one : !w
  %w, %read = dtf.read %w1 : !w
  return %w : !w
}}
func.func @serve{SERVE.replace("FLAG", "")}
func.func @turned{SERVE.replace("FLAG", "transposed")}
""",
)
w, x = weights[0], whole_numbers(rng, 2, 512)
with Cluster(worker=1) as cluster:
    cluster.start_all()
    run(program, cluster.connect(), "--entry=set", feeds={"w": w})
    for changes in range(3):
        total = sum(range(2, 10)) * w + changes
        for entry, product in [("serve", x @ total), ("turned", x @ total.T)][: changes + 1]:
            flags = [cluster.connect(), f"--entry={entry}", "--steps=20"]
            np.testing.assert_array_equal(run(program, *flags, feeds={"x": x})["s8"], product)
        assert peak_mib(cluster) < 14, peak_mib(cluster)
        np.testing.assert_array_equal(run(program, cluster.connect(), "--entry=change")["w"], 3 * w)
