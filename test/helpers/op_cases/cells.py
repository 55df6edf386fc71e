"""The fused recurrent cells, with the ops for their gradients."""

import tensorflow.compat.v1 as tf

from .drawing import case

raw = tf.raw_ops


VALUES = "i", "cs", "f", "o", "ci", "co", "h"


def lstm_inputs(d, steps=()):
    rows, inputs, width = (d.size(3, False) for _ in range(3))
    shapes = {"x": [*steps, rows, inputs], "cs_prev": [rows, width], "h_prev": [rows, width],
              "w": [inputs + width, 4 * width], "b": [4 * width]}  # fmt: skip
    shapes |= {name: [width] for name in ("wci", "wcf", "wco")}
    given = {name: d.tensor(shape, low=-1, high=1) for name, shape in shapes.items()}
    slopes = {name: d.tensor([*steps, rows, width]) for name in ("cs_grad", "h_grad")}
    return given | {"use_peephole": d.flag()}, slopes


@case
def lstm_cell(d):
    given, slopes = lstm_inputs(d)
    values = raw.LSTMBlockCell(**given, forget_bias=d.of(0.0, 1.0), cell_clip=d.of(-1.0, 0.5))
    return [
        *values,
        *raw.LSTMBlockCellGrad(**given, **dict(zip(VALUES[:-1], values, strict=False)), **slopes),
    ]


@case
def block_lstm(d):
    steps, version = d.size(4, False), d.of("", "V2")
    given, slopes = lstm_inputs(d, [steps])
    length = d.int(1, steps)
    given["seq_len_max"] = d.setting(length, tf.int64)
    values = getattr(raw, f"BlockLSTM{version}")(**given, cell_clip=d.of(-1.0, 0.5))
    found = getattr(raw, f"BlockLSTMGrad{version}")(
        **given, **dict(zip(VALUES, values, strict=True)), **slopes
    )
    # Beyond the length, TensorFlow sets only the state and the output.
    return [values[1], values[6], *(each[:length] for each in values), *found]


@case
def gru_cell(d):
    rows, inputs, width = (d.size(3, False) for _ in range(3))
    shapes = {"x": [rows, inputs], "h_prev": [rows, width], "w_ru": [inputs + width, 2 * width],
              "w_c": [inputs + width, width], "b_ru": [2 * width], "b_c": [width]}  # fmt: skip
    given = {name: d.tensor(shape, low=-1, high=1) for name, shape in shapes.items()}
    r, u, c, h = raw.GRUBlockCell(**given)
    return [r, u, c, h, *raw.GRUBlockCellGrad(**given, r=r, u=u, c=c, d_h=d.tensor([rows, width]))]
