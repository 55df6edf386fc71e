"""Cases that between them use every kind of generated kernel, in each of its shapes of work."""

from itertools import product

import numpy as np

from ..writing import Function, Model, Value
from .registry import case


def add_functions(f: Function, element: str) -> None:
    special = [
        0,
        -0.0,
        1,
        -1,
        0.5,
        2.5,
        -3.5,
        1e-6,
        30,
        -30,
        1e6,
        np.inf,
        -np.inf,
        np.nan,
        0.3,
        7,
        -0.8,
    ]
    x = f.feed(np.array(special, "f4"), element)
    y = f.feed(np.array(special, "f4")[:, None], element)
    unary = "neg abs sign floor ceil round sqrt exp expm1 log log1p sin cos tan asin acos atan sinh"
    f.results += [
        f.apply(op, x) for op in [*unary.split(), "cosh", "tanh", "sigmoid", "erf", "erfc"]
    ]
    binary = "add sub mul div rem floor_div floor_mod pow maximum minimum atan2"
    f.results += [f.apply(op, x, y) for op in [*binary.split(), "compare lt", "compare ne"]]


@case(also_as_ptx=True)
def single_floats(_: Model, f: Function) -> None:
    add_functions(f, "f32")


@case()
def double_floats(_: Model, f: Function) -> None:
    add_functions(f, "f64")


@case()
def narrow_types(_: Model, f: Function) -> None:
    for element in ("f16", "bf16", "i8", "ui8", "i16", "ui32", "i64"):
        x, y = f.sample(67, element=element), f.sample(67, element=element)
        is_integer = "i" in element
        ops = "add mul maximum" + " xor shift_right shift_left" * is_integer
        f.results += [f.apply(op, x, y) for op in ops.split()]
        # A divisor of 0 or a negative exponent would fail the step.
        divisor = f.apply("or", y, 1) if is_integer else y
        f.results += [f.apply(op, x, divisor) for op in ("div", "floor_mod")]
        if is_integer:
            f.results.append(f.apply("pow", x, f.apply("and", y, 63)))
        f.results += [f.apply("abs", x), f.cast(x, "f64"), f.reduce("max", x, 0)]
        f.results.append(f.apply("select", f.apply("compare ge", x, y), f.apply("neg", x), y))


@case(sanitizers=("memcheck", "racecheck"))
def broadcasts(_: Model, f: Function) -> None:
    for rows, columns, opened in (
        (9, 32, ()),
        (9, 6, ()),
        (9, 7, ()),
        (9, 8, (0, 1)),
        (9, 5, (0, 1)),
    ):
        x = f.sample(rows, columns, open_axes=opened)
        for shape in ((columns,), (rows, 1), (rows, columns)):
            f.results.append(f.apply("sub", x, f.sample(*shape, open_axes=opened)))
        f.results.append(
            f.apply("add", f.transpose(f.sample(columns, rows, open_axes=opened), 1, 0), x)
        )
    for length, axes in product((70, 68), ([], [0, 1, 2])):
        f.results.append(f.transpose(f.sample(3, length, 45, open_axes=axes), 0, 2, 1))
    f.results.append(f.transpose(f.sample(40, 3, 33, element="f16"), 2, 1, 0))
    f.results.append(f.apply("mul", f.define("iota :", [1001], "f32"), f.sample(1001)))


@case(sanitizers=("memcheck", "racecheck"))
def reductions(_: Model, f: Function) -> None:
    shapes = [
        (70001,),
        (300, 3),
        (40, 128),
        (3, 1500),
        (2, 40000),
        (3000, 5),
        (20, 300),
        (6, 5, 4),
        (4, 0),
    ]
    for shape, opened in product(shapes, ((), (0, 1, 2))):
        x = f.sample(*shape, open_axes=opened)
        choices = {(0,), (len(shape) - 1,), tuple(sorted({0, len(shape) - 1}))}
        f.results += [f.reduce("sum", x, *axes) for axes in sorted(choices)]
    for element in ("f64", "f16", "i64", "ui8"):
        x = f.sample(5, 700, element=element)
        f.results += [f.reduce("min", x, 1), f.reduce("max", x, 0), f.reduce("mean", x, 0, 1)]
        f.results.append(f.op(f"argmax {x} axis 1", [x], [5], "i64"))
    f.results.append(f.reduce("min", f.apply("compare lt", f.sample(50, 40), 2.5), 1))
    x, one = f.sample(4, 50, 3, open_axes=(0, 1)), f.feed(np.array(1))
    f.results.append(f.op(f"sum_to {x} sizes({f.feed(np.array(4))}, {one})", [x], [None, None, 1]))


@case(also_as_ptx=True, sanitizers=("memcheck", "racecheck"))
def rows(_: Model, f: Function) -> None:
    for length, opened in ((1, ()), (10, ()), (128, ()), (2048, ()), (9001, ()), (77, (0, 1))):
        x = f.sample(11 if length < 1000 else 3, length, open_axes=opened)
        f.results += [f.apply("softmax", x), f.apply("log_softmax", x)]
    for element, width in product(("f16", "f64"), (24, 4095, 5000)):
        f.results.append(f.apply("softmax", f.sample(3, width, element=element)))
    x = f.transpose(f.sample(300, 2, 7, open_axes=[2]), 2, 1, 0)
    means = f.reduce("mean", f.apply("mul", x, f.define("iota :", [300], "f32")), 2)
    column = f.op(f"expand_dims {means} axes [2]", [means], [None, 2, 1])
    f.results += [means, f.apply("compare lt", x, column), f.apply("sub", x, column)]
    logits, labels = f.sample(20, 10), f.apply("softmax", f.sample(20, 10))
    f.results.append(f.op(f"cross_entropy {logits}, {labels}", [logits, labels], [20]))
    for element, flags in product(("f32", "i64"), ("", "exclusive", "exclusive reverse")):
        x = f.sample(3, 70, 4, element=element)
        f.results.append(f.define(f"scan sum {x} axis 1 {flags} :", x.shape, element))
        f.results.append(f.define(f"scan product {x} axis 2 {flags} :", x.shape, element))
    for x in (
        f.sample(4, 300, element="ui8"),
        f.feed(np.array([[1, np.nan, 3, 3, -np.inf, 0, 2]] * 4)),
    ):
        f.results.append(f.op(f"top_k {x}, {f.constant(7, 'i64')}", [x], [4, 7], "i64"))


@case(sanitizers=("memcheck",))
def movement(_: Model, f: Function) -> None:
    for element in ("f32", "i8", "f64"):
        x, y = f.sample(6, 32, element=element), f.sample(6, 3, element=element)
        f.results += [f.slice(x, [1, 16], [2, 1], [3, 16]), f.slice(x, [5, 30], [-1, -3], [4, 9])]
        f.results += [f.apply("neg", f.slice(z, [1, 0], [1, 1], [4, z.shape[1]])) for z in (x, y)]
        f.results.append(f.op(f"concat {x}, {y}, {x} axis 1", [x, y, x], [6, 67]))
        f.results.append(f.op(f"pack {x}, {x} axis 1", [x, x], [6, 2, 32]))
        picks = f.feed(np.array([[2, 0, 2]] * 6, "i4"))
        f.results += [f.gather(x, picks), f.gather(y, picks), f.gather(x, picks, 1, 1)]
    large = f.sample(900, 1001, element="f64")
    f.results.append(f.reduce("sum", f.gather(large, f.feed(np.arange(899, -1, -1))), 1))
    for how, element in product(
        ("replace", "add", "sub", "max", "min"), ("f32", "f64", "f16", "i16", "ui64")
    ):
        base, given = f.sample(6, 5, element=element), f.sample(8, 5, element=element)
        picks = f.feed(np.array([4, 1, 4, 0, 4, 1, 3, 0]))
        f.results.append(Value(f"scatter_{len(f.lines)}", base.shape, element))
        f.lines.append(
            f"{f.results[-1]} = dtf.scatter {how} {base}[{picks}], {given}"
            f" : {base.type}, {picks.type}, {given.type}"
        )


def add_gradients(f: Function, y: Value, *sources: Value) -> None:
    f.results += [y, *f.gradients(f.apply("sin", y), *sources)]


@case(sanitizers=("memcheck",))
def windows(_: Model, f: Function) -> None:
    for channels, kernel, window, size, opened in (
        (4, (3, 3, 4, 6), "padding same", 9, ()),
        (3, (2, 2, 3, 5), "strides [2, 2] dilations [3, 3]", 3, (0, 1, 2)),
        (8, (1, 1, 8, 4), "", 9, ()),
        (4, (3, 3, 1, 4), "strides [2, 2] padding same", 5, ()),
        (4, (3, 3, 2, 4), "padding same", 9, ()),
        (6, (2, 2, 3, 4), "padding [1, 0, 0, 1]", 9, (0,)),
    ):
        x, w = f.sample(2, 9, 9, channels, open_axes=opened), f.sample(*kernel)
        shape = [None if axis in opened else n for axis, n in enumerate((2, size, size, kernel[3]))]
        add_gradients(f, f.op(f"conv {x}, {w} {window}", [x, w], shape), x, w)
        y = f.op(f"conv {x}, {f.apply('neg', w)} {window}", [x, w], shape)
        f.results.append(f.apply("maximum", f.apply("add", y, f.sample(kernel[3])), 0.0))
    kinds = [(8, (), "f32"), (3, (0,), "f32"), (8, (0,), "f16"), (3, (), "bf16")]
    for how, (channels, batch, element) in product(("max", "mean"), kinds):
        x = f.sample(2, 9, 9, channels, element=element, open_axes=batch)
        text = f"pool {how} {x} window [3, 2] strides [2, 2] padding same"
        add_gradients(f, f.op(text, [x], [x.shape[0], 5, 5, channels]), x)
    for element in ("i8", "ui8"):
        x = f.cast(f.sample(2, 9, 9, 8, element="i8"), element)
        f.results.append(f.op(f"pool max {x} window [2, 2] strides [2, 2]", [x], [2, 4, 4, 8]))


@case()
def many_operands(_: Model, f: Function) -> None:
    """Their addresses and strides are more than a launch takes as its parameters."""
    shapes = [(2, 3, 2, 3, 2, 5), (2, 1, 2, 1, 2, 5), (1, 3, 1, 3, 2, 1)]
    total, *others = (f.sample(*shapes[i % 3], open_axes=range(6)) for i in range(78))
    for i, x in enumerate(others):
        total = f.apply("sub" if i % 2 else "add", total, x)
    f.results.append(total)


@case()
def random_numbers(_: Model, f: Function) -> None:
    for kind, element in product(
        ("uniform", "normal", "truncated_normal"), ("f32", "f64", "f16", "bf16")
    ):
        f.results.append(f.random(kind, [301], element))
    low, high = f.constant(-5, "i64"), f.constant(1000, "i64")
    f.results += [f.random(f"int {low} to {high}", [301], element) for element in ("i32", "i64")]


@case()
def optimizers(model: Model, f: Function) -> None:
    picks = f.feed(np.array([3, 17, 3, 9]))
    for name in ("sgd", "momentum", "adam", "adagrad", "adadelta", "rmsprop", "ftrl"):
        table, weights = model.weights(20, 8), model.weights(8, 5)
        y = f.matmul(f.gather(table, picks), weights)
        f.minimize(f.reduce("sum", f.apply("tanh", y), 0, 1), name, 0.1)
        f.results += [table, weights]


@case()
def loops(_: Model, f: Function) -> None:
    x, w, turns = f.sample(4, 6), f.sample(6, 6), f.feed(np.array(5))
    zero, one = f.constant(0, "i64"), f.constant(1, "i64")
    types, scalar = f"tensor<i64>, {x.type}", "tensor<f32>"
    f.lines += f"""%count, %last = dtf.while({zero}, {x}) : ({types}) -> ({types}) {{
      ^bb0(%i: tensor<i64>, %h: {x.type}):
        %goes_on = dtf.compare lt %i, {turns} : (tensor<i64>, tensor<i64>) -> tensor<i1>
        dtf.condition(%goes_on) %i, %h : {types}
      }} do {{
      ^bb0(%i: tensor<i64>, %h: {x.type}):
        %mixed = dtf.matmul %h, {w} : ({x.type}, {w.type}) -> {x.type}
        %total = dtf.reduce sum %mixed axes [0, 1] : ({x.type}) -> {scalar}
        %turn = dtf.cast %i : (tensor<i64>) -> {scalar}
        %is_low = dtf.compare lt %total, %turn : ({scalar}, {scalar}) -> tensor<i1>
        %next = dtf.if %is_low : ({x.type}) {{
          %bent = dtf.tanh %mixed : {x.type}
          dtf.yield %bent : {x.type}
        }} else {{
          %waved = dtf.sin %mixed : {x.type}
          dtf.yield %waved : {x.type}
        }}
        %j = dtf.add %i, {one} : tensor<i64>
        dtf.yield %j, %next : {types}
      }}""".splitlines()
    add_gradients(f, Value("last", x.shape, x.element), x, w)


@case(must_fail=True, also_as_ptx=True, sanitizers=("memcheck",))
def bad_gather(_: Model, f: Function) -> None:
    f.results.append(f.gather(f.sample(5, 4), f.feed(np.array([1, 5, 2]))))


@case(must_fail=True, sanitizers=("memcheck",))
def bad_scatter(model: Model, f: Function) -> None:
    held = model.weights(5, 4)
    picks, given = f.feed(np.array([1, -2, 2], "i4")), f.sample(3, 4)
    variable = model.variables[0]
    f.lines.append(
        f"dtf.assign_rows add {variable}[{picks}], {given} : {held.type}, {picks.type}, {given.type}"
    )


@case(must_fail=True)
def bad_assertion(_: Model, f: Function) -> None:
    x = f.apply("neg", f.feed(np.array([-1, 2], "f4")))
    holds = f.apply("compare gt", x, 0.0)
    f.lines.append(f'dtf.assert {holds}, "not positive:"({x} : {x.type}) : {holds.type}')
