# A program that uses CUDA itself finds its own context current after each call of dtf.
# RUN: env DTF_RUN=%build/bin/dtf-run PYTHONPATH=%S/../../python:%S/../helpers %python %s

import ctypes
from concurrent.futures import ThreadPoolExecutor

import dtf
import numpy as np
from weighty import layers, whole_numbers

cuda = ctypes.CDLL("libcuda.so.1")


def current():
    assert cuda.cuCtxGetCurrent(ctypes.byref(context := ctypes.c_void_p())) == 0
    return context.value


rng = np.random.default_rng(0)
w, x = whole_numbers(rng, 300, 300), whole_numbers(rng, 300, 300)
bundle = dtf.compile(layers([w, w], ["/gpu:0", "/gpu:1"]), gpus=2)

assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(second := ctypes.c_void_p()), 1) == 0


def check(own):
    assert cuda.cuCtxSetCurrent(ctypes.c_void_p(own)) == 0
    with dtf.Session() as session:
        entry = session.load(bundle)
        assert current() == own
        for rows in (2, 300):
            np.testing.assert_array_equal(entry.run({"x": x[:rows]})["y"], x[:rows] @ w @ w)
            assert current() == own
    assert current() == own


# Python's main thread would hand its calls to another.
with ThreadPoolExecutor(1) as thread:
    for own in (None, second.value):
        thread.submit(check, own).result()
