"""The cases of test/Import/differential.py, by family. They need TensorFlow."""

from . import control, geometry, images, indexing, numbers, parsing, sampling, sparse, text  # noqa: F401
from .drawing import CASES, Draw
from .refusals import REFUSALS

__all__ = ["CASES", "REFUSALS", "Draw"]
