"""Special functions, matrices, Fourier transforms and quantization."""

import numpy as np
import tensorflow.compat.v1 as tf

from .drawing import REALS, case

raw = tf.raw_ops


@case
def special(d):
    dtype, shape = d.of(REALS), d.shape(1)
    ranges = {
        tf.asinh: (-30, 30), tf.acosh: (0.9, 30), tf.atanh: (-1.05, 1.05), tf.math.lgamma: (-6, 25),
        tf.math.digamma: (0.01, 25), tf.math.erfinv: (-1, 1), tf.math.ndtri: (0, 1),
    }  # fmt: skip
    found = []
    for op, (low, high) in ranges.items():
        x = d.tensor(shape, dtype, low, high)
        found += d.gradients(op(x), [x])
    x = d.tensor(shape, dtype, 0.1, 9)
    order = tf.constant(d.int(0, 4), dtype)
    return [*found, tf.math.zeta(order + 1.5, x), tf.math.polygamma(order, x), tf.math.digamma(-x)]


@case
def special_edges(d):
    x = d.fed([0, 1, -1, 2, 0.5, 1e-30, 1e30, np.inf, np.nan], d.of(REALS))
    return [op(x) for op in (tf.asinh, tf.acosh, tf.atanh, tf.math.lgamma, tf.math.digamma)]


@case
def log_sums(d):
    shape = d.shape(1, empty=False)
    x = d.tensor(shape, d.of(REALS), -900, 900)
    return tf.math.cumulative_logsumexp(x, d.axis(len(shape)), d.flag(), d.flag())


def sound_matrices(d, batch, size, dtype):
    """Far from singular, but with their large elements off the diagonal."""
    order = np.eye(size)[d.random.permutation(size)]
    return d.tensor([*batch, size, size], dtype) + tf.constant(order * (2 * size + 1), dtype)


@case
def solves(d):
    batch, size, dtype = d.shape(0, 2, False), d.size(5, False), d.of(REALS)
    a = sound_matrices(d, batch, size, dtype)
    b = d.tensor([*batch, size, d.size(4)], dtype)
    triangle = d.tensor([*d.broadcastable(batch), size, size], dtype) + 9 * tf.eye(
        size, dtype=dtype
    )
    return [
        *d.gradients(tf.linalg.solve(a, b, d.flag())),
        *d.gradients(tf.linalg.inv(a, d.flag())),
        tf.linalg.triangular_solve(triangle, b, d.flag(), d.flag()),
        *d.gradients(tf.linalg.cholesky(tf.matmul(a, a, transpose_b=True))),
        *tf.linalg.lu(a),
        *tf.linalg.slogdet(a),
        tf.linalg.det(a / (2 * size)),
    ]


@case
def vectors(d):
    shape, dtype = d.shape(1, 2, False), d.of(REALS)
    x, a, b = (d.tensor(each, dtype) for each in (shape, [*shape, 3], [*shape, 3]))
    return [
        tf.linalg.cross(a, b),
        tf.linalg.tensor_diag(x),
        tf.linalg.tensor_diag_part(d.tensor(shape * 2, dtype)),
        tf.math.reduce_euclidean_norm(a, d.axes(len(shape)), d.flag()),
    ]


def parts(z):
    """Errors are relative to the largest element, so all are moved away from 0."""
    return [tf.math.real(z) + 300, tf.math.imag(z) + 300]


@case
def fourier(d):
    dtype, length = d.of(REALS), d.of(1, 2, 7, 16, 30, 512, 521, 1024, 1200)
    x = d.tensor([*d.shape(0, 2, False), max(length + d.int(-3, 3), 1)], dtype, is_open=False)
    spectrum = tf.signal.rfft(x, [length])
    z = tf.complex(x, x * x)
    image = d.tensor([2, d.size(6, False), 2 * d.size(4, False)], dtype, is_open=False)
    plane = tf.signal.rfft2d(image)
    return [
        *parts(spectrum),
        tf.abs(spectrum) + 300,
        tf.signal.irfft(spectrum * tf.math.conj(spectrum), [length]) / length + 300,
        *parts(tf.signal.fft(z)),
        *parts(tf.signal.ifft(z - tf.cast(x, z.dtype))),
        tf.math.angle(z),
        *parts(tf.transpose(plane)[1:]),
        *parts(tf.signal.ifft2d(plane)),
        tf.signal.irfft2d(plane) + 300,
    ]


@case
def spectrogram(d):
    sound = d.tensor([d.size(2, False), d.int(500, 900)])
    power = tf.abs(tf.signal.stft(sound, d.of(400, 256, 100), 160, pad_end=d.flag())) + 1
    return [tf.signal.mfccs_from_log_mel_spectrograms(tf.log(power)) + 300]


@case
def fake_quantization(d):
    """The inputs are exact, since a nudge would move some to the next level."""
    shape = d.shape(1, empty=False)
    x, gradient = d.fed(d.random.uniform(-3, 3, shape), tf.float32), d.tensor(shape)
    low, high = d.random.uniform(-2, 0.2, shape[-1]), d.random.uniform(0.5, 2, shape[-1])
    common = {"num_bits": d.int(2, 8), "narrow_range": d.flag()}
    found = []
    for kind, least, most in [
        ("Args", float(low[0]), float(high[0])),
        ("Vars", d.setting(low[0], tf.float32), d.setting(high[0], tf.float32)),
        ("VarsPerChannel", d.setting(low, tf.float32), d.setting(high, tf.float32)),
    ]:
        given = {"inputs": x, "min": least, "max": most, **common}
        found.append(getattr(raw, f"FakeQuantWithMinMax{kind}")(**given))
        slopes = getattr(raw, f"FakeQuantWithMinMax{kind}Gradient")(gradients=gradient, **given)
        found += tf.nest.flatten(slopes)
    by_channel, low = d.flag(), -abs(low)
    bounds = [d.fed(each if by_channel else each[0], tf.float32, False) for each in (low, high)]
    rounded = tf.quantization.quantize_and_dequantize_v2(
        x, *bounds, signed_input=True, range_given=not by_channel and d.flag(), axis=len(shape) - 1 if by_channel else None,
        round_mode=d.of("HALF_UP", "HALF_TO_EVEN"), **common,
    )  # fmt: skip
    return [*found, *([rounded] if by_channel else d.gradients(rounded, [x]))]
