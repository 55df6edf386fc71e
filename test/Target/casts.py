# Casts give one result on every instruction set. A float that an integer type cannot hold becomes one
# integer, whether it is fed or a constant, and whatever becomes a float is rounded to the nearest.
# RUN: %python %s

import math
import sys

import numpy as np
from programs import element_of, function, run_on_each_set, tensor_type, to_bf16

np.seterr(all="ignore")
VALUES = [np.nan, np.inf, 0.9, 1.5, 200, 300, 40000, 70000, 3e9, 5e9, 1e19, 3e19]
VALUES += [2.0**bits for bits in (31, 32, 63, 64)] + [2.0**31 - 0.5, 2.0**31 + 0.5]
VALUES += [-value for value in VALUES]
INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]


def as_in_c(value, dtype):
    word = 64 if dtype in (np.int64, np.uint32, np.uint64) else 32
    end = 2**64 if dtype == np.uint64 else 2 ** (word - 1)
    fits = math.isfinite(value) and -(2 ** (word - 1)) <= int(value) < end
    return (int(value) if fits else 2 ** (word - 1)) % 2**64


def rounding(dtype):
    return lambda values: np.asarray(values).astype(dtype)


FLOATS = {element_of(real): rounding(real) for real in (np.float16, np.float32, np.float64)}
FLOATS["bf16"] = to_bf16
arguments, feeds, lines, results, expected = {}, {}, [], {}, {}


def feed(name, element, values):
    feeds[name], arguments[name] = values, f"tensor<{len(values)}x{element}>"


def cast(operand, type_, element, value):
    name = f"{operand}_to_{element}"
    results[name] = f"tensor<{''.join(f'{size}x' for size in value.shape)}{element}>"
    lines.append(f"%{name} = dtf.cast %{operand} : ({type_}) -> {results[name]}")
    expected[name] = value


def cast_to_integers(operand, type_, values):
    for dtype in INTEGERS:
        integers = np.array([as_in_c(float(value), dtype) for value in values.flat], np.uint64)
        cast(operand, type_, element_of(dtype), integers.astype(dtype).reshape(values.shape))


for element, round_ in FLOATS.items():
    feed(element, element, round_([*VALUES, 0]))
    cast_to_integers(element, arguments[element], feeds[element])
    cast(element, arguments[element], "i1", feeds[element] != 0)
for index, value in enumerate(np.float32([np.nan, np.inf, -1.5, 2**31, 1e19])):
    lines.append(f"%c{index} = dtf.constant dense<{value.view(np.uint32):#x}> : tensor<f32>")
    cast_to_integers(f"c{index}", tensor_type([], np.float32), np.array(value))

for dtype in [bool, *INTEGERS]:
    limits = [0, 1] if dtype is bool else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    # The first are halfway between two bf16, and the others between two f16.
    ties = np.array([257, 259, -257, 2049, 2051, -2051]).astype(dtype)
    feed(element_of(dtype), element_of(dtype), np.append(np.array(limits, dtype), ties))
for source, values in feeds.items():
    for element, round_ in FLOATS.items():
        if element != source:
            cast(source, arguments[source], element, round_(values))

# Each normal bf16, and the f32 at and beside the middle between it and the next.
bits = np.arange(1 << 16, dtype=np.uint32)[:, None] << 16 | np.uint32([0, 0x7FFF, 0x8000, 0x8001])
feed("every", "f32", bits[bits & 0x7F800000 != 0].view(np.float32))
cast("every", arguments["every"], "bf16", to_bf16(feeds["every"]))
cast("every", arguments["every"], "f16", feeds["every"].astype(np.float16))

for cpu, actuals in run_on_each_set(function(arguments, lines, results), feeds, sys.argv[1:]):
    assert actuals.keys() == expected.keys()
    for name, actual in actuals.items():
        np.testing.assert_array_equal(actual, expected[name], f"{name} on {cpu}", strict=True)
