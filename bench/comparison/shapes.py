"""Single products and convolutions, of many shapes."""

from .ops import Array, Ops, Workload


def product(rows: int, depth: int, columns: int, transposed: str = "") -> tuple[str, Workload]:
    def model(ops: Ops) -> Array:
        a = ops.data(depth, rows) if "A" in transposed else ops.data(rows, depth)
        b = ops.weights(columns, depth) if "B" in transposed else ops.weights(depth, columns)
        return ops.matmul(a, b, "A" in transposed, "B" in transposed)

    name = f"matmul_{rows}x{depth}x{columns}{transposed and '_t' + transposed}"
    return name, Workload(model, flops=2 * rows * depth * columns)


def convolution(
    net: str, side: int, inputs: int, outputs: int, taps: int = 1, stride: int = 1, groups: int = 1
) -> tuple[str, Workload]:
    """On one image, with a constant filter, as in inference."""

    def model(ops: Ops) -> Array:
        image = ops.data(1, side, side, inputs)
        kernel = ops.weights(taps, taps, inputs // groups, outputs, role="frozen")
        return ops.convolve(image, kernel, stride, groups)

    name = f"{net}_{side}x{inputs}to{outputs}_k{taps}s{stride}{'_depthwise' * (groups > 1)}"
    flops = 2 * (side // stride) ** 2 * taps**2 * inputs // groups * outputs
    return name, Workload(model, flops=flops)


def products() -> list[tuple[str, Workload]]:
    squares = [(n, n, n) for n in (16, 32, 64, 128, 256, 512, 1024, 4096, 17, 101, 333, 1023)]
    skinny = [
        shape
        for few, many in ((1, 1024), (1, 4096), (4, 1024), (16, 1024), (16, 4096), (50, 2000))
        for shape in ((few, many, many), (many, few, many), (many, many, few))
    ]
    thin = [(16, 4096, 16), (4096, 16, 16), (16, 16, 4096), (100, 784, 10), (784, 100, 10)]
    turned = [(64, 64, 64), (511, 513, 257), (16, 1024, 1024), (1024, 1024, 16), (1, 2048, 2048)]
    return [product(*shape) for shape in squares + skinny + thin] + [
        product(*shape, how) for shape in turned for how in ("A", "B", "AB")
    ]


def resnet50() -> list[tuple[str, Workload]]:
    """Version 1.5, whose strides are in the 3 by 3 convolutions."""
    shapes = [(224, 3, 64, 7, 2), (56, 64, 64, 1, 1)]
    for side, width in ((56, 64), (28, 128), (14, 256), (7, 512)):
        shapes += [
            (side, width, width, 3, 1),
            (side, width, 4 * width, 1, 1),
            (side, 4 * width, width, 1, 1),
        ]
        if side < 56:
            shapes += [
                (2 * side, 2 * width, width, 1, 1),
                (2 * side, width, width, 3, 2),
                (2 * side, 2 * width, 4 * width, 1, 2),
            ]
    return [convolution("resnet", *shape) for shape in shapes]


def mobilenet() -> list[tuple[str, Workload]]:
    """Version 1."""
    layers = [convolution("mobilenet", 224, 3, 32, 3, 2)]
    side, width = 112, 32
    for stride, outputs in zip(
        (1, 2, 1, 2, 1, 2, 1, 2, 1), (64, 128, 128, 256, 256, 512, 512, 1024, 1024), strict=True
    ):
        layers.append(convolution("mobilenet", side, width, width, 3, stride, groups=width))
        side //= stride
        layers.append(convolution("mobilenet", side, width, outputs))
        width = outputs
    return layers


SHAPES = dict(products() + resnet50() + mobilenet())
