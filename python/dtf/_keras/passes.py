"""One pass of a model's step over its data, with the callbacks for its batches."""

from __future__ import annotations

import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Callable, Iterator

import keras

from dtf._keras.batches import Batches, Stack
from dtf._keras.engine import Engine
from dtf._keras.traces import Trace

# Python gets a turn so often, for the progress bar and for Ctrl-C.
_TURN_SECONDS = 0.1


def _has_own_hooks(callback: Any, mode: str, base: Any) -> bool:
    stems = [f"on_{mode}_batch", *(["on_batch"] if mode == "train" else [])]
    hooks = [f"{stem}_{end}" for stem in stems for end in ("begin", "end")]
    return any(
        getattr(getattr(callback, hook), "__func__", None) is not getattr(base, hook)
        for hook in hooks
    )


def _wants_each_batch(callback: Any, mode: str) -> bool:
    kinds = keras.callbacks
    # These have hooks for batches, which do little or nothing unless they are told to.
    is_content: dict[Any, Callable[[Any], bool]] = {
        kinds.ProgbarLogger: lambda _: True,
        kinds.ModelCheckpoint: lambda it: it.save_freq == "epoch",
        kinds.BackupAndRestore: lambda it: it.save_freq in ("epoch", False),
        kinds.TensorBoard: lambda it: (
            it.update_freq == "epoch" and not it.write_steps_per_second and not it._should_trace
        ),
    }
    base = next((kind for kind in is_content if isinstance(callback, kind)), None)
    if base and not is_content[base](callback):
        return True
    return _has_own_hooks(callback, mode, base or kinds.Callback)


class Pass:
    """`mode` is "train", "test" or "predict"."""

    def __init__(self, model: Any, mode: str, engine: Engine, trace: Trace, batches: Batches,
                 callbacks: Any) -> None:  # fmt: skip
        self._model, self._mode, self._engine = model, mode, engine
        self._trace, self._batches, self._callbacks = trace, batches, callbacks
        watchers = [each for each in callbacks.callbacks if _wants_each_batch(each, mode)]
        self._has_run_out = False
        self._is_watched = bool(watchers)
        self._is_heard = any(
            _has_own_hooks(each, mode, keras.callbacks.Callback) for each in callbacks.callbacks
        )
        self._shows_weights = any(type(x) is not keras.callbacks.TerminateOnNaN for x in watchers)
        # How many steps run without a call from Python.
        self._stride = model.steps_per_execution if watchers else 1

    def _is_stopped(self) -> bool:
        flag = {"train": "training", "test": "evaluating", "predict": "predicting"}[self._mode]
        return bool(getattr(self._model, f"stop_{flag}"))

    def _may_stack(self, stack: Stack) -> bool:
        """Results whose sizes depend on the data may differ from one step to the next."""
        entry = self._engine.load(self._trace, tuple(each.shape[1:] for each in stack.arrays))
        return all(None not in port.shape for port in entry.fetches.values())

    def _stacks(self, step: int) -> Iterator[Stack]:
        """Each is prepared while the one before it runs, unless a callback might notice that."""
        left = (self._batches.per_epoch or sys.maxsize) - step
        self._has_run_out = False
        ahead: Future[Stack | None] | None = None
        thread = ThreadPoolExecutor(1)
        try:
            while left > 0 and not self._is_stopped():
                stack = ahead.result() if ahead else self._batches.take(min(self._stride, left))
                if stack is None:
                    self._has_run_out = True
                    return
                left -= stack.count
                if left > 0 and not self._is_watched and self._batches.is_slow:
                    ahead = thread.submit(self._batches.take, min(self._stride, left))
                if self._may_stack(stack):
                    yield stack
                else:
                    yield from (
                        Stack([x[i : i + 1] for x in stack.arrays], 1) for i in range(stack.count)
                    )
        finally:
            thread.shutdown(wait=False)

    def run(self, step: int = 0) -> Iterator[tuple[int, list[Any]]]:
        """From `step` on. Yields the steps done, and the stacked results of the latest of them."""
        begin, end = (
            getattr(self._callbacks, f"on_{self._mode}_batch_{x}") for x in ("begin", "end")
        )
        self._batches.begin_epoch()
        last = time.perf_counter()
        for stack in self._stacks(step):
            begin(step)
            results = self._engine.run(self._trace, stack.arrays, stack.count)
            step += stack.count
            self._batches.advance(stack.count)
            if self._shows_weights:
                self._engine.take_back()
            logs = self._trace.results_of(results, -1) if self._is_heard else {}
            end(step - 1, {"outputs": logs} if self._mode == "predict" else logs)
            yield step, results
            now = time.perf_counter()
            if not self._is_watched:
                fitting = int(_TURN_SECONDS * stack.count / (now - last))
                is_telling = stack.count == self._stride or now - last > _TURN_SECONDS
                self._stride = max(fitting, 1 if is_telling else self._stride)
            last = now
        self._engine.take_back()
        self._batches.end_epoch(self._has_run_out)
