"""The programs whose results are checked. The CPU gives the expected ones."""

from . import attention, decoding, kernels, layers, products, spreading  # noqa: F401
from .registry import CASES, Case

__all__ = ["CASES", "Case"]
