"""The cases of test/Import/differential.py, by family. They need TensorFlow."""

from . import control, images, indexing, numbers  # noqa: F401
from .drawing import CASES, Draw

__all__ = ["CASES", "Draw"]
