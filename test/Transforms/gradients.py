# The gradient of every op, and through branches, loops and devices, agrees with finite differences.
# RUN: %python %s

import re

import numpy as np
from harness import Cluster, run, scratch

PRELUDE = """
!s = tensor<f64>
!v = tensor<?xf64>
!m = tensor<?x?xf64>
!c = tensor<?x?x?xf64>
!i = tensor<?x?x?x?xf64>
!q = tensor<1x2x?x?xf64>
!k = tensor<1x1x?x?xf64>
!n = tensor<i64>
!p = tensor<i1>
"""
# Each case computes %y, of the given type, from %a: 3 by 4, %b: 4 by 3 and %r: 4.
UNARY = (
    "neg abs sqrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh sigmoid erf erfc"
)
STEPS = "sign floor ceil round"
BINARY = "add sub mul div rem floor_mod floor_div pow maximum minimum atan2"
CASES = [("!m", f"%y = dtf.{op} %a : !m") for op in f"{UNARY} {STEPS} softmax log_softmax".split()]
CASES += [("!m", f"%y = dtf.{op} %a, %r : (!m, !v) -> !m") for op in BINARY.split()]
CASES += [
    ("!v", f"%y = dtf.reduce {how} %a axes [0] : (!m) -> !v")
    for how in ["sum", "mean", "max", "min", "product"]
]
CASES += [
    ("!s", "%y = dtf.reduce product %a axes [0, 1] : (!m) -> !s"),
    ("!m", "%y = dtf.matmul %a, %b : !m"),
    ("!m", "%y = dtf.matmul %a transposed, %b transposed : !m"),
    ("!c", "%c = dtf.pack %a, %a axis 0 : (!m, !m) -> !c; %y = dtf.matmul %c, %b : (!c, !m) -> !c"),
    ("!c", "%t = dtf.sin %a : !m; %y = dtf.pack %a, %t axis 1 : (!m, !m) -> !c"),
    ("!v", "%y = dtf.cross_entropy %a, %r : (!m, !v) -> !v"),
    ("!v", "%y = dtf.reshape %a sizes(%any) : (!m) -> !v"),
    ("!c", "%y = dtf.broadcast %r sizes(%two, %two, %four) : (!v) -> !c"),
    ("!m", "%y = dtf.sum_to %a sizes(%one, %four) : !m"),
    (
        "!m",
        "%t = dtf.transpose %b axes [1, 0] : !m; %y = dtf.concat %a, %t axis 1 : (!m, !m) -> !m",
    ),
    (
        "!v",
        "%e = dtf.expand_dims %r axes [1] : (!v) -> !m; %y = dtf.squeeze %e axes [1] : (!m) -> !v",
    ),
    ("!m", "%y = dtf.slice %a from(%one, %two) steps [1, -2] sizes(%two, %two) : !m"),
    ("!m", "%y = dtf.gather %a[%ids] axis 0 : (!m, tensor<3xi32>) -> !m"),
    (
        "!m",
        "%t = dtf.gather %r[%ids] axis 0 : (!v, tensor<3xi32>) -> !v; %y = dtf.sparse_matmul[%ids, %ids] "
        "values(%t : !v), %b count %four : tensor<3xi32>, tensor<3xi32>, !m -> !m",
    ),
    ("!m", "%y = dtf.gather %a[%ids] axis 1 : (!m, tensor<3xi32>) -> !m"),
    ("!v", "%y = dtf.gather %a[%ids] axis 1 batch_dims 1 : (!m, tensor<3xi32>) -> !v"),
    ("!m", "%t = dtf.sin %a : !m; %y = dtf.scatter sub %a[%ids], %t : !m, tensor<3xi32>, !m"),
    ("!m", "%t = dtf.sin %a : !m; %y = dtf.scatter replace %a[%ids], %t : !m, tensor<3xi32>, !m"),
    (
        "!m",
        "%t = dtf.compare lt %a, %r : (!m, !v) -> tensor<?x?xi1>; %y = dtf.select %t, %a, %r : (tensor<?x?xi1>, !m, !v) -> !m",
    ),
    # A gradient of a gradient.
    ("!m", "%t = dtf.tanh %a : !m; %y = dtf.gradients %t by(%a) : (!m, !m) -> !m"),
    # The value grows in each turn of the outer loop, whose condition computes too. The inner one
    # runs 0, 1 and 2 times, and takes each side of its branch.
    (
        "!v",
        """
%count, %y = dtf.while(%zero, %r) : (!n, !v) -> (!n, !v) {
^bb0(%i: !n, %x: !v):
  %x2 = dtf.sin %x on "/job:ps" : !v
  %more = dtf.compare le %i, %two : (!n, !n) -> !p
  dtf.condition(%more) %i, %x2 : !n, !v
} do {
^bb0(%i: !n, %x: !v):
  %inner:2 = dtf.while(%zero, %x) : (!n, !v) -> (!n, !v) {
  ^bb0(%j: !n, %z: !v):
    %again = dtf.compare lt %j, %i : (!n, !n) -> !p
    dtf.condition(%again) %j, %z : !n, !v
  } do {
  ^bb0(%j: !n, %z: !v):
    %is_first = dtf.compare eq %j, %zero : (!n, !n) -> !p
    %z2 = dtf.if %is_first : (!v) {
      %mean = dtf.reduce mean %a axes [0, 1] on "/job:ps" : (!m) -> !s
      %scaled = dtf.mul %z, %mean : (!v, !s) -> !v
      dtf.yield %scaled : !v
    } else {
      %e = dtf.tanh %z on "/job:ps" : !v
      %e2 = dtf.mul %e, %e : !v
      dtf.yield %e2 : !v
    }
    %j2 = dtf.add %j, %one : !n
    dtf.yield %j2, %z2 : !n, !v
  }
  %longer = dtf.concat %inner#1, %r axis 0 : (!v, !v) -> !v
  %i2 = dtf.add %i, %one : !n
  dtf.yield %i2, %longer : !n, !v
}""",
    ),
]
CASES += [
    (
        "!m",
        f"%t = dtf.sin %a : !m; %u = dtf.cos %a : !m; %y = dtf.scatter {how} %u[%ids], %t : !m, tensor<3xi32>, !m",
    )
    for how in ["max", "min"]
]
CASES += [
    ("!m", f"%y = dtf.scan {how} %a axis 1 {flags} : !m")
    for how in ["sum", "product"]
    for flags in ["", "exclusive reverse"]
]
# An image of 3 by 4 pixels with 3 channels, and a filter of 2 by 2 for one channel or for all.
IMAGES = """%ea = dtf.expand_dims %a axes [0, 3] : (!m) -> !i; %eb = dtf.expand_dims %b axes [0, 1] : (!m) -> !i
%x = dtf.mul %ea, %eb : !i; %thin = dtf.reshape %b sizes(%two, %two, %one, %any) : (!m) -> !i
%w = dtf.matmul %thin transposed, %thin : !i"""
WINDOWS = [
    "conv %x, %w strides [1, 2] padding same : (!i, !i)",
    "conv %x, %thin dilations [1, 2] padding [1, 0, 0, 2] : (!i, !i)",
]
WINDOWS += [
    f"pool {how} %x window [2, 3] strides [2, 1] padding same : (!i)"
    for how in ["max", "mean", "sum"]
]
for op in WINDOWS:
    CASES.append(("!i", f"{IMAGES}; %y = dtf.{op} -> !i"))
    # The gradients of their gradients are those of conv_transpose, conv_filter and unpool.
    twice = f"{IMAGES}; %o = dtf.{op} -> !i; %t = dtf.sin %o : !i; %y = dtf.gradients %t by"
    CASES += [
        ("!i", f"{twice}({source}) : (!i, !i) -> !i")
        for source in ["%x", "%thin"][: 1 + ("conv" in op)]
    ]
# Two heads share one group. The second gradients are those of attention_gradient.
HEADS = """%q = dtf.reshape %a sizes(%any, %two) : (!m) -> !q; %k = dtf.reshape %b sizes(%any, %two) : (!m) -> !k
%v = dtf.cos %k : !k
%column = dtf.transpose %v axes [0, 1, 3, 2] : !k; %scores = dtf.matmul %q, %column : (!q, !k) -> !q
%o = dtf.attention %q, %k, %v scale 0.7 plus %scores causal : (!q, !k, !k, !q) -> !q"""
CASES.append(("!i", f"{HEADS}; %y = dtf.identity %o : (!q) -> !i"))
CASES += [
    (
        "!i",
        f"{HEADS}; %t = dtf.sin %o : !q; %g = dtf.gradients %t by({source}) : (!q, {type_}) -> {type_}"
        f"; %y = dtf.identity %g : ({type_}) -> !i",
    )
    for source, type_ in [("%q", "!q"), ("%k", "!k"), ("%v", "!k")]
]
CONSTANTS = {"any": -1, "zero": 0, "one": 1, "two": 2, "four": 4}
EPSILON = 1e-6


def program(colocated):
    """Each case's loss and gradients at one point, and its losses a little to either side of it."""
    text, body, results = PRELUDE, [], {}
    for number, (type_, ops) in enumerate(CASES):
        constants = "\n".join(
            f"%{name} = dtf.constant dense<{value}> : !n" for name, value in CONSTANTS.items()
        )
        axes = list(range("svmci".index(type_[1])))
        ops = re.sub("; ", "\n", ops)
        text += f"""
func.func private @loss{number}(%a: !m, %b: !m, %r: !v) -> !s {{
  {constants}
  %ids = dtf.constant dense<[2, 0, 2]> : tensor<3xi32>
  {ops}
  %bent = dtf.cos %y : {type_}
  %loss = dtf.reduce sum %bent axes {axes} : ({type_}) -> !s
  return %loss : !s
}}"""
        for point in ("", "_plus", "_minus"):
            body.append(
                f"%loss{number}{point} = call @loss{number}(%a{point}, %b{point}, %r{point}) : (!m, !m, !v) -> !s"
            )
            results[f"loss{number}{point}"] = "!s"
        body.append(
            f"%da{number}, %db{number}, %dr{number} = dtf.gradients %loss{number} by(%a, %b, %r) {colocated} : (!s, !m, !m, !v) -> (!m, !m, !v)"
        )
        results |= {f"da{number}": "!m", f"db{number}": "!m", f"dr{number}": "!v"}
    arguments = ", ".join(
        f"%a{point}: !m, %b{point}: !m, %r{point}: !v" for point in ("", "_plus", "_minus")
    )
    types, lines = ", ".join(results.values()), "\n".join(body)
    named = ", ".join(f'{type_} {{dtf.name = "{name}"}}' for name, type_ in results.items())
    return f"{text}\nfunc.func @main({arguments}) -> ({named}) {{\n{lines}\nreturn %{', %'.join(results)} : {types}\n}}"


numbers = np.random.default_rng(0)
SHAPES = {"a": (3, 4), "b": (4, 3), "r": (4,)}
with Cluster(ps=1, worker=1) as cluster:
    cluster.start_all()
    for colocated in ("", "colocated"):
        point = {name: numbers.uniform(0.1, 0.9, shape) for name, shape in SHAPES.items()}
        direction = {name: numbers.normal(size=shape) for name, shape in SHAPES.items()}
        feeds = {
            f"{name}{suffix}": point[name] + sign * EPSILON * direction[name]
            for name in SHAPES
            for suffix, sign in [("", 0), ("_plus", 1), ("_minus", -1)]
        }
        results = run(scratch(".mlir", program(colocated)), cluster.connect(), feeds=feeds)
        for number, (_, ops) in enumerate(CASES):
            measured = (results[f"loss{number}_plus"] - results[f"loss{number}_minus"]) / (
                2 * EPSILON
            )
            derived = sum((results[f"d{name}{number}"] * direction[name]).sum() for name in SHAPES)
            np.testing.assert_allclose(derived, measured, 1e-5, 1e-7, err_msg=ops)

# A running product has a gradient at its zeros too.
PRODUCTS = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = dtf.scan product %x axis 0 : tensor<4xf32>
  %dx = dtf.gradients %y by(%x) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %dx : tensor<4xf32>
}"""
[dx] = run(scratch(".mlir", PRODUCTS), feeds={"x": np.float32([2, 0, 3, 0])}).values()
np.testing.assert_array_equal(dx, [1, 2 + 2 * 3, 0, 0])

# At the edges: a pole that no gradient reaches, a NaN beside a maximum, and a product that
# underflows or is infinite.
EDGES = """!v = tensor<2xf32>
func.func @main(%x: !v, %dy: !v) -> !v {{
  %y = dtf.{op}
  %z = dtf.mul %y, %dy : ({type}, !v) -> !v
  %dx = dtf.gradients %z by(%x) : (!v, !v) -> !v
  return %dx : !v
}}"""
for name, x, dy, expected in [
    ("sqrt", [0, 4], [0, 1], [0, 0.25]),
    ("max", [np.nan, 1], [1, 0], [np.nan, np.nan]),
    ("max", [2, 1], [np.nan, 0], [np.nan, np.nan]),
    ("product", [1e-30, 1e-25], [1, 0], [1e-25, 1e-30]),
    ("product", [np.inf, 2], [1, 0], [2, np.inf]),
]:
    type_ = "!v" if name == "sqrt" else "tensor<f32>"
    op = "sqrt %x : !v" if name == "sqrt" else f"reduce {name} %x axes [0] : (!v) -> {type_}"
    feeds = {"x": np.float32(x), "dy": np.float32(dy)}
    [dx] = run(scratch(".mlir", EDGES.format(op=op, type=type_)), feeds=feeds).values()
    np.testing.assert_array_equal(dx, np.float32(expected), name)
