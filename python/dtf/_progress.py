"""One line on a terminal, which says what a long call is doing and goes when that ends."""

from __future__ import annotations

import shutil
import sys
import time
from typing import Callable

_CLEAR = "\r\x1b[K"
# A shorter wait needs no explanation.
_QUIET_SECONDS = 1.0


class ProgressLine:
    def __init__(self, status: Callable[[], str] | None) -> None:
        self._status, self._start, self._shown = status, time.monotonic(), ""

    def update(self) -> None:
        seconds = time.monotonic() - self._start
        if not self._status or seconds < _QUIET_SECONDS or not sys.stderr:
            return
        if sys.stderr.closed or not sys.stderr.isatty():
            return
        text = "".join(x if x.isprintable() else "?" for x in self._status())
        # A line that wraps could not be rewritten.
        self._show(text and f"dtf: {text} ({seconds:.0f} s)"[: shutil.get_terminal_size()[0] - 1])

    def clear(self) -> None:
        self._show("")

    def _show(self, line: str) -> None:
        if line != self._shown:
            self._shown = line
            print(_CLEAR + line, end="", file=sys.stderr, flush=True)
