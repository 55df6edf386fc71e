"""Cases for the layers and optimizers of a Keras model."""

from functools import partial
from itertools import product

import numpy as np

from ..workloads import mobilenet_train, resnet_train
from ..writing import Function, Model, Value
from .products import add_convolution
from .registry import CASES, Case, case


def depthwise(element: str, _: Model, f: Function) -> None:
    for image, taps, window, sides, opened in (
        ((2, 5, 8, 16), (3, 3), "padding same", (5, 8), ()),
        ((3, 7, 7, 8), (3, 3), "strides [2, 2] padding [0, 1, 0, 1]", (3, 3), (0,)),
        ((1, 6, 11, 3), (5, 5), "strides [2, 2] padding same", (3, 6), ()),
        ((2, 9, 10, 4), (2, 3), "strides [2, 3] dilations [2, 2] padding [1, 0, 2, 1]", (4, 3), ()),
        ((1, 3, 14, 8), (1, 7), "strides [1, 4]", (3, 2), ()),
    ):
        x = f.sample(*image, element=element, open_axes=opened)
        w = f.sample(*taps, 1, image[3], element=element)
        y = f.conv(x, w, window, *sides)
        slopes = f.sample(image[0], *sides, image[3], element=element, open_axes=opened)
        f.results += [y, *f.gradients(f.apply("mul", y, slopes), x, w)]
    # Only the last tap sees the last column, though a strip reaches beyond it.
    (numbers := np.ones((1, 3, 7, 8), "f4"))[0, 1, 6] = np.inf
    add_convolution(
        f, f.feed(numbers, element), f.feed(np.ones((3, 3, 1, 8), "i1"), element), "", 1, 5
    )
    y = f.conv(f.whole(2, 4, 5, 8, element=element), f.whole(3, 3, 1, 8, element=element), "", 2, 3)
    y = f.apply("add", f.apply("mul", y, f.whole(8, element=element)), f.whole(8, element=element))
    f.results.append(f.apply("minimum", f.apply("maximum", y, 0.0), 6.0))


for each in ("f32", "bf16"):
    CASES[f"depthwise_{each}"] = Case(
        partial(depthwise, each), sanitizers=("memcheck",), uses_cudnn=False, steps=3
    )


@case(sanitizers=("memcheck", "racecheck"), steps=3)
def shared_passes(_: Model, f: Function) -> None:
    """Reductions that read one tensor, as a batch norm's do."""
    for element, shape, axes, opened in (
        ("f32", (3, 5, 7), (0, 1), ()),
        ("bf16", (70, 130, 16), (0, 1), ()),
        ("f32", (2100, 12), (0,), (0,)),
        ("f16", (4, 3, 40), (0, 2), ()),
    ):
        x = f.cast(f.sample(*shape, element=element, open_axes=opened), "f32")
        bent = f.apply("tanh", x)
        terms = [bent, x, f.apply("mul", x, x), f.apply("mul", bent, x), f.apply("abs", x)]
        f.results += [f.reduce("sum", term, *axes) for term in terms]
        f.results += [f.reduce("max", term, *axes) for term in terms[:2]]
        f.results.append(bent)


@case(uses_cudnn=False, steps=3)
def resnet_f32(model: Model, _: Function) -> None:
    resnet_train(model, {"batch": 4, "side": 12, "width": 32, "stages": 1}, "f32")


@case(uses_cudnn=False, steps=3)
def mobilenet_f32(model: Model, _: Function) -> None:
    mobilenet_train(model, {"batch": 4, "side": 12, "width": 8, "stages": 1}, "f32")


@case(sanitizers=("memcheck",))
def spelled_optimizers(model: Model, f: Function) -> None:
    def state(*shape: int) -> tuple[Value, Value]:
        return model.weights(*shape, scale=1.0), model.variables[-1]

    (mean, of_mean), (w, of_w) = state(5, 9), state(5, 9)
    gradient = f.apply("sin", f.matmul(f.sample(5, 5), w))
    f.assign(of_mean, f.apply("sub", f.apply("mul", mean, 0.9), gradient))
    f.lines.append(f"dtf.assign_add {of_w}, {f.apply('mul', f.read(of_mean), 0.1)} : {w.type}")
    # These snapshots are in use while their variables change.
    (seed, of_seed), (last, of_last) = state(3), state(5, 9)
    f.assign(of_seed, f.apply("cos", seed))
    f.assign(of_last, gradient)
    f.results += [f.read(of_w), f.read(of_mean), seed, last]


@case(sanitizers=("memcheck",), steps=3)
def lists(_: Model, f: Function) -> None:
    for element, width in product(("f32", "f16"), (8, 3)):
        x, items = f.sample(4, 2, width, element=element), "tensor<?x!dtf.box>"
        name, count = f"list_{len(f.lines)}", f.constant(2, "i64")
        row = Value(f"{name}_item", x.shape[1:], element)
        f.lines += [
            f"%{name} = dtf.unstack {x} : ({x.type}) -> {items}",
            f"{row} = dtf.item %{name}[{count}] : {items} -> {row.type}",
        ]
        shape = f.feed(np.array([2, width]))
        f.results.append(Value(f"{name}_stacked", [None, 2, width], element))
        f.lines += [
            f"%{name}_unset = dtf.list length {count} : {items}",
            f"%{name}_longer = dtf.append %{name}_unset, {f.apply('neg', row)} : {items}, {row.type}",
            f"{f.results[-1]} = dtf.stack %{name}_longer zeros({shape} : {shape.type})"
            f" : ({items}) -> {f.results[-1].type}",
        ]
