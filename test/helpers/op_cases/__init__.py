"""The cases of test/Import/differential.py, by family. They need TensorFlow."""

from . import (  # noqa: F401
    algebra,
    cells,
    control,
    geometry,
    images,
    indexing,
    keyed,
    numbers,
    parsing,
    pixels,
    rearranging,
    sampling,
    sparse,
    text,
)
from .drawing import CASES, Draw
from .refusals import REFUSALS

__all__ = ["CASES", "REFUSALS", "Draw"]
