# A float that an integer type cannot hold becomes one integer, on every instruction set, and whether
# it is fed or a constant.
# RUN: %python %s

import math

import numpy as np
from harness import run
from programs import bundles, element_of, function, tensor_type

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


feeds, lines, results, expected = {}, [], {}, {}


def cast(name, operand, type_, values, dtype):
    results[name] = tensor_type(values.shape, dtype)
    lines.append(f"%{name} = dtf.cast %{operand} : ({type_}) -> {results[name]}")
    integers = [as_in_c(float(value), dtype) for value in values.flat]
    expected[name] = np.array(integers, np.uint64).astype(dtype).reshape(values.shape)


for real in (np.float16, np.float32, np.float64):
    fed = element_of(real)
    feeds[fed] = np.array(VALUES, real)
    for dtype in INTEGERS:
        cast(f"{fed}_{element_of(dtype)}", fed, tensor_type([len(VALUES)], real), feeds[fed], dtype)
for index, value in enumerate(np.float32([np.nan, np.inf, -1.5, 2**31, 1e19])):
    lines.append(f"%c{index} = dtf.constant dense<{value.view(np.uint32):#x}> : tensor<f32>")
    for dtype in INTEGERS:
        cast(f"c{index}_{element_of(dtype)}", f"c{index}", "tensor<f32>", np.array(value), dtype)

arguments = {name: tensor_type(value.shape, value.dtype) for name, value in feeds.items()}
for cpu, bundle in bundles(function(arguments, lines, results)):
    for name, actual in run(bundle, feeds=feeds).items():
        np.testing.assert_array_equal(actual, expected[name], f"{name} on {cpu}")
