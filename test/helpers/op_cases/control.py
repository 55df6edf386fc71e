"""Loops, branches, lists and tensor arrays. Each round has one of TensorFlow's two forms of them."""

import numpy as np
import tensorflow.compat.v1 as tf

from .drawing import ANY, REALS, case

raw = tf.raw_ops


@case
def recurrence(d):
    steps, batch, width, dtype = (
        d.size(3, empty=False),
        d.size(3, empty=False),
        d.int(1, 4),
        d.of(REALS),
    )
    weights, bias = (
        d.tensor([width, width], dtype, is_open=False),
        d.tensor([width], dtype, is_open=False),
    )
    xs = d.tensor([steps, batch, width], dtype)

    def step(state, x):
        return tf.reshape(
            tf.tanh(tf.concat([state[:, 1:], x[:, :1]], 1) @ weights + bias), tf.shape(state)
        )

    return d.gradients(
        tf.scan(step, xs, tf.zeros_like(xs[0]), reverse=d.flag(), infer_shape=d.flag())
    )


@case
def nested_maps(d):
    x, scale = d.tensor(d.shape(2, 3, empty=False)), d.tensor([])

    def bend(item):
        return tf.cond(tf.reduce_sum(item) > 0, lambda: tf.sin(item) * scale, lambda: item * item)

    return d.gradients(tf.map_fn(lambda row: tf.map_fn(bend, row) * scale, x))


@case
def growing_loop(d):
    x = d.tensor([d.size(3, empty=False), 2], is_open=False)
    turns = d.setting(d.int(0, 3))

    def body(i, rows):
        return i + 1, tf.concat([tf.sin(rows), x * tf.reduce_mean(rows, 0)], 0)

    return d.gradients(
        tf.while_loop(
            lambda i, _: i < turns, body, [0, x], [tf.TensorShape([]), tf.TensorShape([None, 2])]
        )[1]
    )


@case
def array_in_a_loop(d):
    x, count = d.tensor(d.shape(0, 2, empty=False)), d.setting(d.int(1, 4))
    grows = d.flag()
    array = tf.TensorArray(x.dtype, 1 if grows else count + 1, grows, clear_after_read=False).write(
        0, x
    )
    _, array = tf.while_loop(
        lambda i, _: i < count,
        lambda i, a: (i + 1, a.write(i + 1, tf.sin(a.read(i)) * a.read(0))),
        [0, array],
    )
    return [*d.gradients(array.stack()), array.size()]


@case
def array_ops(d):
    shape = d.shape(1, 3, empty=False)
    x = d.tensor(shape, d.of(ANY))
    array = tf.TensorArray(x.dtype, shape[0], clear_after_read=False)
    array = (
        array.scatter(d.fed(d.random.permutation(shape[0]), tf.int32), x)
        if d.flag()
        else array.unstack(x)
    )
    return [
        *d.gradients(array.gather(d.indices([d.size(empty=False)], shape[0], tf.int32))),
        *d.gradients(array.read(d.int(0, shape[0] - 1))),
    ]


@case
def ragged_array(d):
    lengths = d.shape(1, 3, empty=False)
    x = d.tensor([sum(lengths), *d.shape(0, 2, empty=False)], d.of(REALS))
    array = tf.TensorArray(x.dtype, len(lengths), clear_after_read=False, infer_shape=False).split(
        x, d.setting(lengths)
    )
    return [*d.gradients(array.concat()), *d.gradients(array.read(len(lengths) - 1))]


@case
def list_ops(d):
    shape, dtype = d.shape(), d.of(REALS)
    typed = {"element_dtype": dtype, "element_shape": tf.constant(shape, tf.int32)}
    items = raw.TensorListReserve(
        num_elements=d.setting(3),
        element_dtype=dtype,
        element_shape=d.of(-1, typed["element_shape"]),
    )
    items = raw.TensorListSetItem(
        input_handle=items, index=d.setting(d.int(0, 2)), item=d.tensor(shape, dtype)
    )
    items = raw.TensorListPushBack(input_handle=items, tensor=d.tensor(shape, dtype))
    rest, last = raw.TensorListPopBack(input_handle=items, **typed)
    resized = raw.TensorListResize(
        input_handle=tf.add_n([rest, rest, tf.zeros_like(rest)]), size=d.int(0, 5)
    )
    return [
        last,
        raw.TensorListGetItem(input_handle=items, index=1, **typed),
        raw.TensorListLength(input_handle=rest),
        raw.TensorListStack(input_handle=resized, **typed),
        *d.gradients(raw.TensorListStack(input_handle=items, **typed)),
    ]


@case
def switch_case(d):
    x = d.tensor(d.shape())
    branches = [
        lambda f=f: f(x) * x for f in (tf.sin, tf.cos, tf.exp, tf.tanh, tf.abs)[: d.int(1, 5)]
    ]
    return d.gradients(tf.switch_case(d.setting(d.int(-1, 5)), branches))


@case
def optionals(d):
    parts = [d.tensor(d.shape(), d.of(ANY)) for _ in range(d.int(1, 3))]
    optional = raw.OptionalFromValue(components=parts)
    return list(
        raw.OptionalGetValue(
            optional=optional,
            output_types=[x.dtype for x in parts],
            output_shapes=[x.shape for x in parts],
        )
    )


@case
def second_gradient(d):
    x = d.tensor(d.shape(0, 2))
    y = tf.cond(d.fed(np.array(d.flag())), lambda: tf.sin(x) * x, lambda: tf.exp(x * x))
    return d.gradients(tf.gradients(y, x)[0])


@case
def rnn_with_lengths(d):
    batch, steps, width = d.size(3, empty=False), d.size(3, empty=False), d.int(1, 4)
    weights = d.tensor([2 * width, 2 * width], is_open=False)

    class Cell:
        state_size = output_size = width

        def zero_state(self, count, dtype):
            return tf.zeros([count, width], dtype)

        def __call__(self, x, state):
            gate, fresh = tf.split(tf.concat([x, state], 1) @ weights, 2, 1)
            return (tf.sigmoid(gate) * state + tf.tanh(fresh),) * 2

    x = tf.ensure_shape(d.tensor([batch, steps, width]), [None, None, width])
    lengths = d.indices([batch], steps + 1, tf.int32, least=1)
    outputs, state = tf.nn.dynamic_rnn(Cell(), x, lengths, dtype=tf.float32)
    return [*d.gradients(outputs), *d.gradients(state)]


@case
def loop_in_a_branch(d):
    table, ids = d.tensor([5, d.size(empty=False)]), d.indices([d.size(empty=False)], 5, tf.int32)

    def summed():
        return tf.foldl(lambda total, i: tf.sin(total) + tf.gather(table, i), ids, table[0])

    return d.gradients(tf.cond(d.fed(np.array(d.flag())), summed, lambda: tf.reduce_prod(table, 0)))


def drawn_flow(d, x, weights, depth):
    """A random nest of branches and loops, from `x` to a tensor of its shape."""

    def inner(value):
        return drawn_flow(d, value, weights, depth - 1)

    def sides(count):
        return [lambda: inner(x) for _ in range(count)]

    def count():
        return tf.cast(tf.abs(tf.reduce_sum(tf.stop_gradient(x))) * 7, tf.int32) % 3

    def loop(turns):
        return tf.while_loop(lambda i, _: i < turns, lambda i, y: (i + 1, inner(y)), [0, x])[1]

    leaves = [
        lambda: tf.sin(x) * weights,
        lambda: tf.reduce_mean(tf.sin(x[..., None] * x[:, None]), 2),
        lambda: tf.cast(tf.cos(tf.cast(x, tf.float32) * 2), x.dtype) * x,
        lambda: tf.tanh(tf.transpose(tf.transpose(x) * tf.reduce_sum(x, 1))),
        lambda: tf.gather(tf.exp(x / 4), tf.range(tf.shape(x)[0])[::-1]) * tf.sin(weights),
    ]
    nests = [
        lambda: tf.cond(count() > 0, *sides(2)),
        lambda: tf.switch_case(count(), sides(3)),
        lambda: loop(count()),
        lambda: tf.map_fn(lambda row: inner(row[None])[0], x),
    ]
    y = tf.reshape(d.of(nests if depth > 0 and d.int(0, 4) else leaves)(), tf.shape(x))
    y.set_shape(x.shape)
    return y


@case
def nested_control_flow(d):
    width = d.int(1, 3)
    x, weights = d.tensor([d.int(1, 3), width]), d.tensor([width])
    y = drawn_flow(d, x, weights, 2)
    # TensorFlow 1's loops have no second gradient.
    if tf.control_flow_v2_enabled() and d.flag():
        y = tf.convert_to_tensor(tf.gradients(y * y, x)[0])
    return d.gradients(y)


@case
def second_gradient_of_broadcast(d):
    batch = d.shape(1, 2, empty=False)
    left, right = d.tensor([*batch, 2, 3]), d.tensor([*d.broadcastable(batch), 3, 3])
    y = tf.sin(left @ right if d.flag() else left * right[..., :1, :])
    return d.gradients(tf.gradients(y, d.of(left, right))[0] ** 2)


@case
def stride_from_data(d):
    x = d.tensor(d.shape(2, 3))

    def drawn_slice():
        bounds = (d.of(None, d.setting(d.int(-6, 6))) for _ in range(2))
        return slice(*bounds, d.setting(d.of(-3, -2, -1, 1, 2, 4)))

    return d.gradients(x[drawn_slice(), None, ..., drawn_slice()])
