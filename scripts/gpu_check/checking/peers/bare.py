"""The yardsticks: one call of cuBLAS, and a copy within the GPU."""

import ctypes
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..plan import Timed
from .measuring import Times, time_calls
from .models import normal_numbers

# By the workload: its yardstick, the yardstick's work as a part of the workload's, and the target.
YARDSTICKS = {
    "matmul": ("a bare cuBLAS call's speed", 1.0, 0.95),
    "matmul_bf16": ("a bare cuBLAS call's speed", 1.0, 0.95),
    # The kernel moves three matrices, and a copy two.
    "stream": ("a copy's bandwidth", 2 / 3, 0.85),
}
# From library_types.h and cublas_api.h.
R_32F, R_16BF, COMPUTE_32F, GEMM_DEFAULT = 0, 14, 68, -1


def call(function: Any, *arguments: object) -> None:
    if code := function(*arguments):
        raise RuntimeError(f"{function.__name__} gave {code}")


def make(function: Any, *arguments: object) -> ctypes.c_void_p:
    call(function, ctypes.byref(handle := ctypes.c_void_p()), *arguments)
    return handle


def load_cublas(light: str) -> Any:
    """The one that belongs to dtf's cuBLASLt, which is `light`."""
    if not light:
        raise RuntimeError("dtf has found no cuBLAS")
    ctypes.CDLL(light)
    version = Path(light).name.partition(".so.")[2].split(".")[0]
    return ctypes.CDLL(str(Path(light).with_name(f"libcublas.so.{version}")))


class Bare:
    method = "CUDA events"

    def __init__(self, cublas: str) -> None:
        self.cublas, self.driver = cublas, ctypes.CDLL("libcuda.so.1")
        call(self.driver.cuInit, 0)
        call(self.driver.cuCtxSetCurrent, make(self.driver.cuDevicePrimaryCtxRetain, 0))
        self.stream = make(self.driver.cuStreamCreate, 1)

    def mark(self) -> object:
        call(self.driver.cuEventRecord, event := make(self.driver.cuEventCreate, 0), self.stream)
        return event

    def between(self, first: object, second: object) -> float:
        call(self.driver.cuEventSynchronize, second)
        # Drivers before CUDA 12.8 have only the first version.
        elapsed = (
            getattr(self.driver, "cuEventElapsedTime_v2", None) or self.driver.cuEventElapsedTime
        )
        call(elapsed, ctypes.byref(milliseconds := ctypes.c_float()), first, second)
        return milliseconds.value / 1e3

    def upload(self, numbers: Any) -> ctypes.c_void_p:
        length = ctypes.c_size_t(numbers.nbytes)
        pinned = make(self.driver.cuMemHostAlloc, length, 0)
        ctypes.memmove(pinned, numbers.ctypes.data, numbers.nbytes)
        matrix = make(self.driver.cuMemAlloc_v2, length)
        call(self.driver.cuMemcpyHtoDAsync_v2, matrix, pinned, length, self.stream)
        call(self.driver.cuStreamSynchronize, self.stream)
        call(self.driver.cuMemFreeHost, pinned)
        return matrix

    def measure(self, timed: Timed) -> Iterator[Times]:
        n, element = timed.sizes["n"], R_16BF if timed.kind == "matmul_bf16" else R_32F
        # Random numbers draw more power than zeros, and so run at other clocks.
        numbers = normal_numbers(n, n)
        if element == R_16BF:
            numbers = (numbers.view(np.uint32) >> 16).astype(np.uint16)
        a, b, c = (self.upload(numbers) for _ in range(3))
        length = ctypes.c_size_t(numbers.nbytes)
        work: tuple[Any, ...] = (self.driver.cuMemcpyDtoDAsync_v2, c, a, length, self.stream)
        if timed.kind != "stream":
            blas = load_cublas(self.cublas)
            call(blas.cublasSetStream_v2, handle := make(blas.cublasCreate_v2), self.stream)
            one, zero = ctypes.byref(ctypes.c_float(1)), ctypes.byref(ctypes.c_float(0))
            operands = (one, a, element, n, b, element, n, zero, c, element, n)
            work = (blas.cublasGemmEx, handle, 0, 0, n, n, n, *operands, COMPUTE_32F, GEMM_DEFAULT)
        yield "bare", time_calls(lambda: call(*work), self, timed.span)
        for matrix in (a, b, c):
            call(self.driver.cuMemFree_v2, matrix)
