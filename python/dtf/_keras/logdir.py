"""The folder from which a fit that was killed goes on."""

from __future__ import annotations

import fcntl
import json
import os
import time
import zipfile
from pathlib import Path
from typing import Any, NamedTuple, Sequence

import numpy as np
import tensorflow as tf

_FORMAT = 1


class Progress(NamedTuple):
    # The epoch that comes next or is under way, and its steps so far.
    epoch: int
    step: int
    position: Sequence[int]
    epochs: list[int]
    history: dict[str, list[Any]]
    is_stopped: bool


def _stored(variable: Any) -> Any:
    value = np.asarray(variable.numpy())
    return (
        value.astype("f4")
        if variable.dtype == tf.bfloat16
        else value.astype("S")
        if variable.dtype == tf.string
        else value
    )


class Logdir:
    """Variables are known by their order, since Keras numbers its names as it goes."""

    def __init__(self, folder: str | os.PathLike[str], seconds: float) -> None:
        self._file, self._seconds = Path(folder) / "fit.npz", seconds
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._lock = self._file.with_name(".dtf-lock").open("a")
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise RuntimeError(f"another fit or job is using {folder}") from None
        self._saved_at = time.monotonic()

    def close(self) -> None:
        self._lock.close()

    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._seconds

    def save(self, variables: Sequence[Any], progress: Progress) -> None:
        text = json.dumps(
            {"format": _FORMAT, **progress._asdict()}, default=lambda x: np.asarray(x).tolist()
        )
        draft = self._file.with_suffix(".partial")
        with draft.open("wb") as file:
            np.savez(file, *map(_stored, variables), progress=text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._file)
        self._saved_at = time.monotonic()

    def restore(self, variables: Sequence[Any]) -> Progress | None:
        """Changes nothing unless all fits."""
        if not self._file.exists():
            return None
        try:
            with np.load(self._file) as saved:
                fields = json.loads(str(saved["progress"]))
                values = [saved[f"arr_{i}"] for i in range(len(saved.files) - 1)]
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise ValueError(f"{self._file} is damaged: {error}") from None
        if fields.pop("format") != _FORMAT:
            raise ValueError(f"{self._file} is from a later release of dtf")
        refusal = f"{self._file} is of another model or optimizer"
        if len(values) != len(variables):
            raise ValueError(f"{refusal}: it has {len(values)} variables, and not {len(variables)}")
        for variable, value in zip(variables, values):
            if not variable.shape.is_compatible_with(value.shape):
                raise ValueError(
                    f"{refusal}: '{variable.name}' is {variable.shape}, but there it is {value.shape}"
                )
        for variable, value in zip(variables, values):
            variable.assign(value.astype(variable.dtype.as_numpy_dtype))
        return Progress(**fields)
