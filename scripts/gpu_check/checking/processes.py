"""Deadlines, and child processes that are never waited for without one."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Self

# Once this is set, every deadline has passed.
interrupted = threading.Event()


class Deadline:
    def __init__(self, seconds: float, outer: "Deadline | None" = None) -> None:
        self.began, self.seconds, self.outer = time.monotonic(), seconds, outer

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.began

    @property
    def left(self) -> float:
        own = 0 if interrupted.is_set() else max(self.seconds - self.elapsed, 0)
        return min(own, self.outer.left) if self.outer else own

    def wait_until(self, holds: Callable[[], object]) -> bool:
        while not holds():
            if self.left == 0:
                return False
            time.sleep(0.01)
        return True


class Log:
    """Each process's command and output, added when it ends."""

    def __init__(self, file: Path) -> None:
        self.file, self.lock = file, threading.Lock()
        file.write_text("")

    def add(self, text: str) -> None:
        with self.lock, self.file.open("a") as log:
            log.write(text.rstrip() + "\n\n")


def contents(file: IO[bytes]) -> str:
    # The child shares the file's position, so this must not move it.
    return os.pread(file.fileno(), 1 << 20, 0).decode(errors="replace")


class Process(contextlib.AbstractContextManager["Process"]):
    """It writes to files, since a pipe stays open for as long as any stuck descendant has it."""

    def __init__(self, command: Sequence[object], environment: Mapping[str, str], log: Log) -> None:
        self.command, self.log, self.began = [str(word) for word in command], log, time.monotonic()
        self.files = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        self.child = subprocess.Popen(
            self.command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=self.files[0],
            stderr=self.files[1],
            process_group=0,
        )
        # These are known after the end. The status is None if it had to be killed.
        self.status: int | None = None
        self.survives = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Kills whatever is left of its group."""
        has_ended = self.has_ended()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.child.pid, signal.SIGKILL)
        self.close_input()
        try:
            status = self.child.wait(2)
            self.status = status if has_ended else None
        except subprocess.TimeoutExpired:
            # It is stuck in the driver.
            self.survives = True
        ending = f"status {self.status}" if has_ended else "killed"
        self.log.add(
            f"$ {shlex.join(self.command)}\n[{ending} after {time.monotonic() - self.began:.1f} s]\n"
            f"{self.output[:20000]}{self.errors[-20000:]}"
        )

    def has_ended(self) -> bool:
        # This leaves it unreaped, so no other group can take its number before the kill.
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return os.waitid(os.P_PID, self.child.pid, flags) is not None

    def close_input(self) -> None:
        assert self.child.stdin
        self.child.stdin.close()

    @property
    def output(self) -> str:
        return contents(self.files[0])

    @property
    def errors(self) -> str:
        return contents(self.files[1])

    def finish(self, deadline: Deadline) -> Self:
        with self:
            deadline.wait_until(self.has_ended)
        return self
