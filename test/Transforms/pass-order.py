# Each pass that is run too early says which pass it needs first, and works once that has run.
# RUN: %python %s

import re

from harness import scratch, tool

CALL = """
func.func private @f(%x: !v) -> !v {
  %y = dtf.neg %x : !v
  return %y : !v
}
func.func @main(%x: !v) -> !v {
  %y = func.call @f(%x) : (!v) -> !v
  return %y : !v
}"""


def entry(body, device=""):
    attributes = f'attributes {{dtf.device = #dtf.device<"{device}">}}' if device else ""
    return f"func.func @main(%x: !v) -> !v {attributes} {{\n{body}\nreturn %y : !v\n}}"


PLAIN = entry("%y = dtf.exp %x : !v")
SCOPE = entry("""%y = dtf.scope on "/cpu:0" : (!v) {
  %e = dtf.exp %x : !v
  dtf.yield %e : !v
}""")
GRADIENT = entry("%e = dtf.exp %x : !v\n%y = dtf.gradients %e by(%x) : (!v, !v) -> !v")
EFFECTS = entry("""%w = dtf.variable "w" : !v
dtf.assign %w, %x : !v
%y, %read = dtf.read %w : !v""")
TWO_DEVICES = f"""module attributes {{dtf.cluster = #dtf.cluster<<"localhost:0", cpus = 2>>}} {{
{entry('%y = dtf.exp %x on "/cpu:1" : !v')}
}}"""
SOFTMAX = entry("%y = dtf.softmax %x : !v")
ON_GPU = entry("%y = dtf.exp %x : !v", "/gpu:0")
KERNEL = "dtf-fuse dtf-convert-to-linalg "

# A program, the passes to run before, the pass that is then missing, and those that need it.
CASES = [
    (CALL, "", "inline", "flatten-scopes differentiate carry-state"),
    (SCOPE, "", "dtf-flatten-scopes", "differentiate order-effects place"),
    (GRADIENT, "", "dtf-differentiate", "order-effects mark-rows-apart insert-checks decompose"),
    (
        EFFECTS,
        "",
        "dtf-order-effects",
        "synchronize prune optimize place auto-place split-variables split-layers",
    ),
    (PLAIN, "", "dtf-place", "divide-batch simplify-tokens reduce-traffic insert-send-recv"),
    (TWO_DEVICES, "dtf-place", "dtf-insert-send-recv", "partition verify-plan"),
    (
        TWO_DEVICES,
        "dtf-place dtf-insert-send-recv",
        "dtf-partition",
        "overlap-steps insert-checks update-in-place fuse-epilogues fuse-rotations hoist-constant-work fuse "
        "schedule lowering-pipeline",
    ),
    (SOFTMAX, "", "dtf-decompose", "update-in-place fuse"),
    (PLAIN, "", "dtf-fuse", "fuse-rows fuse-reductions fuse-updates offload convert-to-linalg"),
    (ON_GPU, "dtf-fuse", "dtf-offload", "convert-to-linalg"),
    (
        PLAIN,
        "dtf-fuse",
        "dtf-convert-to-linalg",
        "convert-to-gpu plan-memory kernel-pipeline nvvm-pipeline",
    ),
    (ON_GPU, "dtf-fuse dtf-offload dtf-convert-to-linalg", "dtf-convert-to-gpu", "insert-copies"),
]
# These run on the nested module of kernels.
KERNEL_CASES = [
    ("", "dtf-tile-and-vectorize", "expand-math"),
    ("dtf-tile-and-vectorize", "dtf-expand-math", "prefetch-rows"),
]
ON_FUNCTIONS = ("dtf-tile-and-vectorize", "dtf-prefetch-rows")
# They take a program at any stage.
FREE = {"load-weights", "partition-pipeline"}
covered = set()


def flags(passes):
    return [f"--{name}" for name in passes.split()]


def in_kernels(passes):
    nested = [f"func.func({name})" if name in ON_FUNCTIONS else name for name in passes.split()]
    return [f"--pass-pipeline=builtin.module(builtin.module({','.join(nested)}))"]


def printed(text, passes):
    return scratch(".mlir", tool("dtf-opt", scratch(".mlir", HEAD + text), *flags(passes)).stdout)


def refuses(program, arguments, name, missing):
    errors = tool("dtf-opt", program, *arguments, status=1).stderr
    # A pipeline's own first pass may be the one to speak.
    speaker = r"dtf-\S+" if name.endswith("pipeline") else f"dtf-{name}"
    assert re.search(f"error: {speaker} needs {missing} first: '", errors), (name, errors)
    assert re.search(r"note: dtf-\w+-pipeline runs the passes in order", errors), errors
    covered.add(name)


HEAD = "!v = tensor<?x8xf32>\n"
for text, before, missing, names in CASES:
    program = printed(text, before)
    for name in names.split():
        refuses(program, flags(f"dtf-{name}"), name, missing)
        tool("dtf-opt", program, *flags(f"{missing} dtf-{name}"))

lowered = printed(PLAIN, KERNEL)
for before, missing, name in KERNEL_CASES:
    refuses(lowered, in_kernels(f"{before} dtf-{name}"), name, missing)
    tool("dtf-opt", lowered, *in_kernels(f"{before} {missing} dtf-{name}"))
refuses(lowered, in_kernels("dtf-export-kernels"), "export-kernels", "convert-func-to-llvm")
name = "tile-and-vectorize"
refuses(printed(PLAIN, ""), flags(f"dtf-{name}"), name, "dtf-convert-to-linalg")

registered = set(re.findall(r"--dtf-([\w-]+)", tool("dtf-opt", "--help=all").stdout))
assert covered | FREE == registered, (covered | FREE) ^ registered
