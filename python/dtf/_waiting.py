"""Python hears Ctrl-C only on its main thread, and only between calls of C.

So that thread hands each call that may wait to a helper thread, and waits for it in Python.
"""

from __future__ import annotations

import _thread
import atexit
import contextlib
import ctypes
import functools
import os
import sys
import threading
from queue import Empty, SimpleQueue
from typing import Any, Callable

from dtf._progress import ProgressLine

# A signal that reaches another thread does not wake the main one.
ATTENTION_SECONDS = 0.1
# A kernel or a stage of the compiler cannot be stopped. It is left to end by itself after this.
_GRACE_SECONDS = 0.5


class Call:
    """One call of `function`. It keeps the arguments alive until that has returned."""

    # The inboxes of the helpers that have nothing to do.
    _idle: list[SimpleQueue[Call]] = []  # noqa: RUF012
    # Whether the libraries may be at work on something that nobody waits for.
    _has_left_work = False

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._work: Callable[[], Any] | None = functools.partial(function, *arguments)
        # For the thread that waits: work from `relay`, and None at the end.
        self._events: SimpleQueue[Callable[[], None] | None] | None = None
        self._result: Any = None
        self._raised: BaseException | None = None
        self._is_done = self._is_abandoned = False

    def wait(
        self,
        cancel: Callable[[], None] = lambda: None,
        status: Callable[[], str] | None = None,
        is_prompt: Callable[[], bool] | None = None,
    ) -> Any:
        """Makes the call, and returns its result. If it takes long, a terminal shows `status`.

        `is_prompt` may begin the work. It says whether the call will not wait, and needs no helper.
        """
        line, work = ProgressLine(status), self._work
        try:
            if not (is_prompt and is_prompt()) and self._hand_over():
                while not self._is_done:
                    if not self._attend(ATTENTION_SECONDS, line.clear):
                        line.update()
            else:
                self._run()
                self._is_done = True
        except BaseException:
            Call._has_left_work = self._is_abandoned = True
            cancel()
            # What may have begun has to end, to let go of its sequence and its feeds.
            if is_prompt and not self._events:
                self._work, self._is_done = work, False
                if not self._hand_over():
                    self._run()
            self._linger()
            raise
        finally:
            line.clear()
        if self._raised:
            raise self._raised
        return self._result

    def relay(self, work: Callable[[], Any]) -> Any:
        """For a callback from C: runs `work` on the thread that waits.

        No exception can pass through C, so the first one is kept for `wait`.
        """
        answers: SimpleQueue[Any] = SimpleQueue()

        def answer() -> None:
            result = None
            try:
                result = None if self._raised or self._is_abandoned else work()
            except BaseException as raised:
                if self._events and not isinstance(raised, Exception):
                    raise
                self._raised = raised
            finally:
                answers.put(result)

        if self._events:
            self._events.put(answer)
        else:
            answer()
        while not self._is_abandoned:
            with contextlib.suppress(Empty):
                return answers.get(timeout=ATTENTION_SECONDS)
        return None

    @classmethod
    def clean_up(
        cls,
        function: Callable[[int], None],
        pointer: int,
        is_finalizing: Callable[[], bool] = sys.is_finalizing,
    ) -> None:
        """For `__del__`, which cannot raise KeyboardInterrupt, and so must not wait long.

        `is_finalizing` is bound early, since the module may be gone when the last handles go.
        """
        if is_finalizing():
            if not cls._has_left_work:
                function(pointer)
            return
        call = cls(function, pointer)
        if not call._hand_over():
            return call._run()
        call._linger()
        cls._has_left_work |= not call._is_done

    def _run(self) -> None:
        work, self._work = self._work, None
        try:
            self._result = work() if work else None
        except Exception as raised:
            self._raised = raised

    def _hand_over(self) -> bool:
        """Says whether a helper has taken it."""
        if threading.get_ident() != threading.main_thread().ident or sys.is_finalizing():
            return False
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            try:
                # Unlike `threading`, this takes no lock that an interrupted thread may hold.
                _thread.start_new_thread(Call._serve, (inbox,))
            except RuntimeError:
                # Python is exiting, and has no more threads for an `atexit` function.
                return False
        self._events = SimpleQueue()
        inbox.put(self)
        return True

    @classmethod
    def _serve(cls, inbox: SimpleQueue[Call]) -> None:
        while True:
            call = inbox.get()
            call._run()
            events = call._events
            cls._idle.append(inbox)
            call._is_done = True
            del call
            if events:
                events.put(None)

    def _attend(self, seconds: float, before_work: Callable[[], None] = lambda: None) -> bool:
        """Says whether the helper was heard from within that time."""
        try:
            work = self._events.get(timeout=seconds) if self._events else None
        except Empty:
            return False
        if work:
            before_work()
            work()
        return self._events is not None

    def _linger(self) -> None:
        while not self._is_done and self._attend(_GRACE_SECONDS):
            pass


@atexit.register
def _spare_running_work() -> None:
    """C's `exit` would destroy LLVM's globals under a thread that still uses them."""
    if Call._has_left_work:
        libc = ctypes.CDLL(None)
        libc.fflush(None)
        # It runs first of C's handlers, after all of Python's, and gets the exit status.
        libc.on_exit(libc._exit, None)


os.register_at_fork(after_in_child=Call._idle.clear)
