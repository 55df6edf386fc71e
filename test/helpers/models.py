"""Writes random training programs, in f64 so that rewritten ones can be held to tight bounds."""

import random

import numpy as np

WIDTH, VOCABULARY, CLASSES = 12, 23, 4
OPTIMIZERS = ["sgd", "momentum", "adam", "adagrad", "rmsprop"]


def of(*shape, element="f64"):
    return "tensor<" + "".join(f"{size}x" for size in shape) + element + ">"


class Model:
    """A stack of layers from `x` and `ids` to a loss on `y`. `rows` is a number or "?"."""

    LAYERS = ("dense", "merged", "norm", "dropout", "embedding", "attention", "convolution",
              "window", "branch", "weighted", "transposed")  # fmt: skip

    def __init__(self, seed, rows, layers=None, stages=1, optimizer=None):
        self.random = random.Random(seed)
        self.rows, self.types, self.lines, self.variables = rows, {}, [], {}
        self.types = {"%x": of(rows, WIDTH), "%ids": of(rows, 3, element="i64")}
        self.types["%y"] = of(rows, CLASSES)
        self.signature = ", ".join(f"{name}: {type_}" for name, type_ in self.types.items())
        self.on = ""
        self.count = self.op("dtf.dim %x axis 0", "tensor<i64>", self.types["%x"])
        self.layers = layers or ["dense", *self.random.sample(self.LAYERS, 5)]
        h = "%x"
        for index, layer in enumerate(self.layers):
            if stages > 1:
                self.on = f' on "/job:worker/task:{index * stages // len(self.layers)}"'
            h = getattr(self, layer)(h)
        logits = self.apply("matmul", [h, self.weights(WIDTH, CLASSES)], of(rows, CLASSES))
        losses = self.apply("cross_entropy", [logits, "%y"], of(rows))
        loss = self.apply("reduce mean", [losses], of(), "axes [0]")
        rate = self.constant(0.05)
        optimizer = optimizer or self.random.choice(OPTIMIZERS)
        self.lines.append(
            f"%step = dtf.minimize {loss} by {optimizer}({rate}) colocated : {of()}, {of()}"
        )
        self.results = {"loss": loss, "logits": logits}

    def op(self, text, result, types=None, token=False):
        name = f"%n{len(self.lines)}"
        names = f"{name}, {name}_done" if token else name
        self.lines.append(f"{names} = {text}{self.on} : {types or result}")
        self.types[name] = result
        return name

    def apply(self, kind, operands, result=None, more="", sizes=()):
        result = result or self.types[operands[0]]
        more += f" sizes({', '.join(sizes)})" if sizes and "?" in result else ""
        types = ", ".join(self.types[operand] for operand in operands)
        return self.op(f"dtf.{kind} {', '.join(operands)} {more}", result, f"({types}) -> {result}")

    def constant(self, value, type_=None):
        name = f"%n{len(self.lines)}"
        self.types[name] = type_ or of()
        self.lines.append(f"{name} = dtf.constant dense<{value}> : {self.types[name]}")
        return name

    def weights(self, *shape):
        name = f"w{len(self.variables)}"
        self.variables[name] = (of(*shape), self.on)
        return self.op(f"dtf.read %{name}", of(*shape), token=True)

    def reshape(self, h, *shape):
        return self.apply("reshape", [h], of(self.rows, *shape), sizes=[self.count])

    def dense(self, h):
        product = self.apply("matmul", [h, self.weights(WIDTH, WIDTH)])
        return self.apply("tanh", [self.apply("add", [product, self.weights(WIDTH)])])

    def merged(self, h):
        rows = "?" if self.rows == "?" else 3 * self.rows
        flat = self.apply("reshape", [h], of(rows, 4), sizes=[self.constant(-1, "tensor<i64>")])
        return self.reshape(self.apply("matmul", [flat, self.weights(4, 4)]), WIDTH)

    def centre(self, h, axis, shape):
        mean = self.apply("reduce mean", [h], of(shape[1 - axis]), f"axes [{axis}]")
        return self.apply("expand_dims", [mean], of(*shape), f"axes [{axis}]")

    def norm(self, h, axis=1):
        shape = (self.rows, 1) if axis else (1, WIDTH)
        centred = self.apply("sub", [h, self.centre(h, axis, shape)])
        variance = self.centre(self.apply("mul", [centred, centred]), axis, shape)
        spread = self.apply("sqrt", [self.apply("add", [variance, self.constant(0.1)])])
        return self.apply("mul", [self.apply("div", [centred, spread]), self.weights(WIDTH)])

    def batch_norm(self, h):
        return self.norm(h, axis=0)

    def dropout(self, h):
        kind = self.random.choice(["uniform", "normal", "truncated_normal"])
        sizes = f"sizes({self.count})" if self.rows == "?" else ""
        noise = self.op(f"dtf.random_{kind} {sizes} seed 5", self.types[h], token=True)
        return self.apply("mul", [h, noise])

    def embedding(self, h):
        table = self.weights(VOCABULARY, 4)
        types = f"({self.types[table]}, {self.types['%ids']}) -> {of(self.rows, 3, 4)}"
        rows = self.op(f"dtf.gather {table}[%ids] axis 0", of(self.rows, 3, 4), types)
        return self.apply("add", [h, self.reshape(rows, WIDTH)])

    def attention(self, h):
        tokens = self.reshape(h, 3, 4)
        types = f"({self.types[tokens]}, {self.types[tokens]}) -> {of(self.rows, 3, 3)}"
        scores = self.op(f"dtf.matmul {tokens}, {tokens} transposed", of(self.rows, 3, 3), types)
        mixed = self.apply("matmul", [self.apply("softmax", [scores]), tokens], self.types[tokens])
        return self.reshape(mixed, WIDTH)

    def convolution(self, h):
        image = self.reshape(h, 2, 3, 2)
        features = self.apply("conv", [image, self.weights(2, 2, 2, 2)], more="padding same")
        pooled = self.apply("pool mean", [features], more="window [2, 2] padding same")
        return self.reshape(pooled, WIDTH)

    def window(self, h):
        twice = self.apply("concat", [h, self.apply("sin", [h])], of(self.rows, 24), "axis 1")
        starts = ", ".join(self.constant(start, "tensor<i64>") for start in (0, 5))
        more = f"from({starts}) steps [1, 1]"
        return self.apply("slice", [twice], self.types[h], more, [self.count])

    def branch(self, h):
        coin = self.op("dtf.random_uniform seed 7", of(), token=True)
        heads = self.apply("compare lt", [coin, self.constant(0.5)], "tensor<i1>")
        name = f"%n{len(self.lines)}"
        self.types[name] = self.types[h]
        self.lines.append(f"{name} = dtf.if {heads} : ({self.types[h]}) {{")
        self.lines.append(f"dtf.yield {self.dense(h)} : {self.types[h]}\n}} else {{")
        self.lines.append(f"dtf.yield {h} : {self.types[h]}\n}}")
        return name

    def weighted(self, h):
        largest = self.apply("reduce max", [self.apply("abs", [h])], of(), "axes [0, 1]")
        return self.apply("div", [h, largest])

    def transposed(self, h):
        columns = self.apply("transpose", [h], of(WIDTH, self.rows), "axes [1, 0]")
        mixed = self.apply("matmul", [self.weights(WIDTH, WIDTH), columns], self.types[columns])
        return self.apply("transpose", [self.apply("tanh", [mixed])], self.types[h], "axes [1, 0]")

    def text(self):
        """Has the entries `init`, `main` and `weights`."""
        declared = [
            f'%{name} = dtf.variable "{name}"{on} : {type_}'
            for name, (type_, on) in self.variables.items()
        ]
        init, reads = [f"%scale = dtf.constant dense<0.4> : {of()}"], []
        for index, (name, (type_, _)) in enumerate(self.variables.items()):
            kind = ["normal", "uniform", "truncated_normal"][index % 3]
            init += [
                f"%r{name}, %t{name} = dtf.random_{kind} seed {index + 1} : {type_}",
                f"%s{name} = dtf.mul %r{name}, %scale : ({type_}, {of()}) -> {type_}",
                f"%a{name} = dtf.assign %{name}, %s{name} : {type_}",
            ]
            reads.append(f"%now_{name}, %t{name} = dtf.read %{name} : {type_}")
        held = ", ".join(type_ for type_, _ in self.variables.values())
        fetches = ", ".join(
            f'{self.types[value]} {{dtf.name = "{name}"}}' for name, value in self.results.items()
        )
        values = ", ".join(self.results.values())
        types = ", ".join(self.types[value] for value in self.results.values())
        return "\n".join(
            ["func.func @init() {", *declared, *init, "return\n}"]
            + [f"func.func @main({self.signature}) -> ({fetches}) {{", *declared, *self.lines]
            + [f"return {values} : {types}\n}}", f"func.func @weights() -> ({held}) {{", *declared]
            + [
                *reads,
                f"return {', '.join(f'%now_{name}' for name in self.variables)} : {held}\n}}",
            ]
        )


def batch(seed, rows):
    generator = np.random.default_rng(seed)
    return {
        "x": generator.normal(size=(rows, WIDTH)),
        "ids": generator.integers(VOCABULARY, size=(rows, 3)),
        "y": generator.dirichlet(np.ones(CLASSES), size=rows),
    }


def assert_close(got, want, context=""):
    assert got.keys() == want.keys(), context
    for name, value in want.items():
        np.testing.assert_allclose(got[name], value, 1e-7, 1e-9, err_msg=f"{context}: {name}")
