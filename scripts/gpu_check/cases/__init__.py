"""The programs whose results are checked. The CPU gives the expected ones."""

from . import kernels, products, spreading  # noqa: F401
from .registry import CASES, Case

__all__ = ["CASES", "Case"]
