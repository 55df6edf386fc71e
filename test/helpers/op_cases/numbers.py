"""Arithmetic, reductions and products."""

import inspect

import numpy as np
import tensorflow.compat.v1 as tf

from .drawing import ANY, CASES, FLOATS, INDICES, INTEGERS, NUMBERS, REALS, case

raw = tf.raw_ops
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 0.5, -1.5, 2.5, 1, -1, 1e-20, 100, -100, 3e5, -7e9]


def unary(names, types, low=-2, high=2):
    def build(d):
        x = d.tensor(d.shape(), d.of(types), low, high)
        ops = [getattr(raw, d.of(names.split())) for _ in range(3)]
        return [each for op in ops for each in d.gradients(call(op, x))]

    return build


def call(op, *inputs, **attributes):
    """Raw ops take only keywords."""
    return op(**dict(zip(inspect.signature(op).parameters, inputs, strict=False)), **attributes)


def binary(names, types, low=-2, high=2, differentiates=True):
    def build(d):
        shape, dtype = d.shape(), d.of(types)
        x = d.tensor(d.broadcastable(shape), dtype, low, high)
        y = call(getattr(raw, d.of(names.split())), x, d.tensor(shape, dtype, low, high))
        return d.gradients(y) if differentiates else y

    return build


SMOOTH = "Sin Cos Tan Atan Sinh Cosh Tanh Sigmoid Exp Expm1 Erf Erfc Softplus Softsign Elu Selu"
CASES.update(
    smooth=unary(SMOOTH, FLOATS, -1.5, 1.5),
    steps=unary("Floor Ceil Round Rint IsNan IsInf IsFinite Relu Relu6 LeakyRelu", FLOATS, -8, 8),
    signs=unary("Abs Neg Sign Square Relu Relu6 ZerosLike OnesLike", [*FLOATS, *INDICES, tf.int8]),
    positive=unary("Log Log1p Sqrt Rsqrt Reciprocal Asin Acos L2Loss", FLOATS, 0.1, 0.9),
    arithmetic=binary("Add AddV2 Sub Mul Maximum Minimum", NUMBERS),
    real_pairs=binary("Atan2 SquaredDifference DivNoNan MulNoNan RealDiv Xdivy", REALS),
    powers=binary("Pow", [*FLOATS, *INDICES], 0, 2),
    comparisons=binary("Less LessEqual Greater GreaterEqual", NUMBERS),
    equality=binary("Equal NotEqual", ANY),
    logic=binary("LogicalAnd LogicalOr", [tf.bool]),
    bits=binary("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", INTEGERS, -20, 20),
    joined_strings=binary("Add", [tf.string]),
)


@case
def special_values(d):
    x = d.fed(SPECIAL, d.of(REALS))
    names = f"{SMOOTH} Log Log1p Sqrt Asin Floor Rint Sign IsNan IsInf IsFinite Reciprocal".split()
    # TensorFlow gives NaN for the f64 erf of infinity.
    names = [name for name in names if name != "Erf" or x.dtype == tf.float32]
    results = [call(getattr(raw, d.of(names)), x) for _ in range(4)]
    return [*results, call(getattr(raw, d.of("Pow", "Atan2", "Xlogy")), x[:, None], x)]


@case
def masked_gradients(d):
    """Each meets a pole where no gradient arrives, and a NaN where none passes."""
    dtype = d.of(REALS)
    values = [0.0, np.inf, -np.inf, np.nan, 0.5, -1.5, 7]
    # TensorFlow's vector and scalar kernels differ, and these lengths leave it only the first.
    x, y = (d.fed(np.resize(each, 64), dtype) for each in np.meshgrid(values, values))
    names = "Sqrt Rsqrt Reciprocal Tanh Sigmoid Relu Relu6 LeakyRelu Elu Selu Softplus Softsign"
    return [call(getattr(raw, f"{name}Grad"), x, y) for name in names.split()]


@case
def ignored_nans(d):
    dtype = d.of(REALS)
    x, y = (d.fed(d.random.choice([np.nan, -np.inf, 1, 2], 64), dtype) for _ in range(2))
    rows = np.arange(64)[:, None]
    return [
        tf.nn.max_pool(tf.reshape(x, [1, 2, 2, 16]), [1, 1, 2, 1], [1] * 4, "VALID"),
        tf.tensor_scatter_nd_max(x, rows, y),
        tf.tensor_scatter_nd_min(x, rows, y),
        raw.ClipByValue(t=x, clip_value_min=y, clip_value_max=y + 1),
    ]


@case
def distinct_floats(d):
    x = d.fed(d.random.choice([np.nan, 0.0, -0.0, 1, np.inf], d.size(20)), d.of(REALS))
    values, positions, counts = tf.unique_with_counts(x)
    return [1 / values, positions, counts, *raw.ListDiff(x=x, y=x[:3])]


@case
def long_sparse_segments(d):
    count = d.int(3000, 9000)
    ids = np.sort(d.random.choice([0, 1, 4], count))
    op = d.of(tf.sparse.segment_sum, tf.sparse.segment_mean, tf.sparse.segment_sqrt_n)
    return op(d.tensor([3, 2], d.of(FLOATS), 0.5, 1), d.indices([count], 3), d.fed(ids, tf.int32))


@case
def division(d):
    shape, dtype = d.shape(), d.of([*REALS, *INDICES, tf.int16, tf.uint8])
    y = (
        d.tensor(shape, dtype, 1, 3)
        if dtype.is_floating
        else d.fed(d.random.integers(1, 9, shape), dtype)
    )
    x, y = d.tensor(shape, dtype, -9, 9), y if dtype.is_unsigned or d.flag() else -y
    return call(getattr(raw, d.of("FloorDiv", "FloorMod", "TruncateDiv", "TruncateMod")), x, y)


@case
def cast(d):
    types = [*FLOATS, *INTEGERS, tf.bool]
    x = d.tensor(d.shape(), d.of(types), 0, 40)
    d.is_rough = False
    source, target = d.of(
        (tf.float32, tf.bfloat16), (tf.float32, tf.float16), (tf.float64, tf.float32)
    )
    exact = tf.cast(raw.Cast(x=d.tensor([40], source), DstT=target, Truncate=d.flag()), tf.float64)
    return [tf.cast(x, d.of(types)), exact]


@case
def select(d):
    shape, dtype = d.shape(1), d.of(ANY)
    x, y = d.tensor(shape, dtype), d.tensor(shape, dtype)
    rows = raw.Select(condition=d.tensor(d.of(shape, shape[:1], []), tf.bool), x=x, y=y)
    return [
        *d.gradients(rows),
        *d.gradients(tf.where_v2(d.tensor(d.broadcastable(shape), tf.bool), x, y)),
    ]


@case
def strings(d):
    shape = d.shape()
    parts = [d.tensor(d.of(shape, []), tf.string) for _ in range(d.int(1, 3))]
    x = d.tensor(shape, d.of([*REALS, *INDICES, tf.int8, tf.bool]), -30, 30)
    settings = {} if x.dtype == tf.bool else {"width": d.int(-1, 9), "fill": d.of("", "0", " ")}
    if x.dtype.is_floating:
        settings |= {"precision": d.int(-1, 4), d.of("scientific", "shortest"): d.flag()}
    return [tf.strings.join(parts, d.of("", ", ")), tf.as_string(x, **settings)]


@case
def reduction(d):
    shape = d.shape(0, 4)
    name = d.of("Sum", "Mean", "Max", "Min", "Prod", "Any", "All")
    x = d.tensor(shape, tf.bool if name[0] == "A" else d.of([*REALS, *INDICES]))
    return d.gradients(
        getattr(raw, name)(
            input=x, axis=tf.constant(d.axes(len(shape)), d.of(INDICES)), keep_dims=d.flag()
        )
    )


@case
def reduction_by_data(d):
    shape = d.shape(1, 4, empty=False)
    x = d.tensor(shape, d.of([*REALS, tf.int32]))
    op = getattr(raw, d.of("Sum", "Mean", "Max", "Prod"))
    return op(input=x, axis=d.fed(d.axes(len(shape)), tf.int32, False), keep_dims=d.flag())


@case
def extremes(d):
    shape = d.shape(1, 4, empty=False)
    x = d.tensor(shape, d.of([*REALS, tf.float16, *INDICES, tf.uint8]))
    return d.of(tf.argmax, tf.argmin)(x, d.setting(d.axis(len(shape))), output_type=d.of(INDICES))


@case
def scan(d):
    shape = d.shape(1, 4)
    x = (
        d.tensor(shape, d.of([*REALS, *INDICES, tf.uint8]), 0.5, 1)
        if d.flag()
        else d.tensor(shape, tf.int16)
    )
    return d.gradients(
        d.of(tf.cumsum, tf.cumprod)(x, d.setting(d.axis(len(shape))), d.flag(), d.flag())
    )


@case
def matmul(d):
    rows, depth, columns = (d.size(d.of(5, 40)) for _ in range(3))
    dtype, batch, flips = d.of([*REALS, tf.float16, *INDICES]), d.shape(0, 2), (d.flag(), d.flag())
    a = d.tensor(batch + [rows, depth][:: -1 if flips[0] else 1], dtype)
    b = d.tensor(d.broadcastable(batch) + [depth, columns][:: -1 if flips[1] else 1], dtype)
    return d.gradients(tf.matmul(a, b, *flips))


@case
def dense_layer(d):
    rows, depth, columns = (d.size(d.of(5, 40)) for _ in range(3))
    dtype = d.of(REALS)
    y = tf.matmul(d.tensor([rows, depth], dtype), d.tensor([depth, columns], dtype, is_open=False))
    y = y * d.tensor([columns], dtype, is_open=False) if d.flag() else y
    y = tf.nn.bias_add(y, d.tensor([columns], dtype, is_open=False))
    return d.gradients(d.of(tf.nn.relu, tf.nn.relu6, tf.identity)(y))


@case
def einsum(d):
    sizes, batch = {label: d.size(4, empty=False) for label in "abcde"}, d.shape(0, 2, empty=False)
    dtype, has_batch = d.of([*REALS, tf.int32]), d.flag()
    terms = ["".join(d.of("abcde") for _ in range(d.int(0, 3))) for _ in range(d.int(1, 2))]
    kept = "".join(label for label in d.random.permutation(sorted(set("".join(terms)))) if d.flag())
    inputs = [
        d.tensor(d.broadcastable(batch) * has_batch + [sizes[label] for label in term], dtype)
        for term in terms
    ]
    dots = "..." * has_batch
    equation = ",".join(dots + term for term in terms) + "->" + d.of(dots + kept, kept + dots)
    return d.gradients(raw.Einsum(inputs=inputs, equation=equation))


@case
def softmax(d):
    shape = [*d.shape(0, 2), d.size(d.of(5, 70), empty=False)]
    return d.gradients(d.of(tf.nn.softmax, tf.nn.log_softmax)(d.tensor(shape, d.of(FLOATS), -9, 9)))


@case
def layer_norm(d):
    shape = [*d.shape(1, 2), d.size(d.of(5, 70), empty=False) + 2]
    x = tf.tanh(d.tensor(shape, d.of(REALS)))
    mean, variance = tf.nn.moments(x, [-1], keep_dims=True)
    y = (x - mean) * tf.rsqrt(variance + 1e-2) * d.tensor(shape[-1:], x.dtype)
    return d.gradients(tf.nn.softmax(y) if d.flag() else y)


@case
def cross_entropy(d):
    shape, dtype = [d.size(), d.size(empty=False)], d.of(REALS)
    logits = d.tensor(shape, dtype)
    dense = raw.SoftmaxCrossEntropyWithLogits(features=logits, labels=d.tensor(shape, dtype, 0, 1))
    sparse = raw.SparseSoftmaxCrossEntropyWithLogits(
        features=logits, labels=d.indices(shape[:1], shape[1])
    )
    return [*dense, *sparse]


@case
def ranges(d):
    dtype, step = d.of([*REALS, *INDICES]), d.of(1, 3, -2)
    start = d.int(-5, 5)
    bounds = [d.setting(x, dtype) for x in (start, start + np.sign(step) * d.int(0, 9), step)]
    return [tf.range(*bounds), tf.fill(d.setting(d.shape()), d.tensor([], d.of(ANY)))]


OPTIMIZERS = {
    "Momentum": (1, "lr grad indices momentum", "use_nesterov"),
    "Adagrad": (1, "lr grad indices", "update_slots"),
    "Adadelta": (2, "lr rho epsilon grad indices", "use_locking"),
    "RMSProp": (2, "lr rho momentum epsilon grad indices", "use_locking"),
    "Ftrl": (2, "grad indices lr l1 l2 lr_power", "multiply_linear_by_lr"),
}


@case
def optimizer(d):
    name, is_sparse, dtype = d.of(list(OPTIMIZERS)), d.flag(), d.of(REALS)
    slots, settings, option = OPTIMIZERS[name]
    shape, count = d.shape(1, 2, empty=False), d.size()
    handles = [
        raw.VarHandleOp(dtype=dtype, shape=shape, shared_name=f"slot{i}") for i in range(1 + slots)
    ]
    given = {
        "grad": d.tensor([count, *shape[1:]] if is_sparse else shape, dtype),
        # The indices repeat.
        "indices": d.indices([count], shape[0]),
        "lr_power": tf.constant(d.of(-0.5, -0.3), dtype),
    }
    inputs = [
        given[x] if x in given else d.tensor([], dtype, 0.1, 0.9)
        for x in settings.split()
        if is_sparse or x != "indices"
    ]
    op = getattr(raw, f"Resource{'Sparse' * is_sparse}Apply{name}")
    with tf.control_dependencies(
        [raw.AssignVariableOp(resource=x, value=d.tensor(shape, dtype, 0.1, 2)) for x in handles]
    ):
        step = call(op, *handles, *inputs, **{option: d.flag()})
    with tf.control_dependencies([step]):
        return [raw.ReadVariableOp(resource=x, dtype=dtype) for x in handles]
