"""Under `python -m dtf`, stops what would otherwise run on TensorFlow's own servers unnoticed."""

from __future__ import annotations

from typing import Any, Callable

import tensorflow.compat.v1 as tf
from tensorflow.python.distribute import distribute_lib
from tensorflow.python.eager import context

_INSTEAD = (
    "dtf runs the graphs of a tf.compat.v1.Session or an Estimator, on the tasks that "
    "tf.compat.v1.train.Server starts. Write the program that way, or export it as a SavedModel for "
    "dtf-run, or leave out `-m dtf` to run it on TensorFlow."
)


def _refusal(what: str) -> NotImplementedError:
    return NotImplementedError(f"dtf cannot stand in for {what}. {_INSTEAD}")


def _refusing(what: str) -> Callable[..., None]:
    def refuse(*_: Any, **__: Any) -> None:
        raise _refusal(what)

    return refuse


def _refuse_eager_strategies() -> None:
    base = getattr(distribute_lib, "StrategyBase", distribute_lib.Strategy)
    original = base.__init__

    def initialize(strategy: Any, *arguments: Any, **options: Any) -> None:
        name = type(strategy).__name__
        # These distribute nothing, and TensorFlow makes the first itself.
        if not name.startswith(("_Default", "OneDevice")) and tf.executing_eagerly():
            raise _refusal(f"tf.distribute's {name} in eager mode")
        original(strategy, *arguments, **options)

    base.__init__ = initialize


def refuse_the_rest(server_class: Any) -> None:
    """`server_class` is TensorFlow's, to which some module may have kept a name of its own."""
    server_class.__init__ = _refusing("a server that was not made through tf.train.Server")
    cluster = "an eager client of a cluster, such as tf.distribute in eager mode"
    for method in ("set_server_def", "update_server_def", "enable_collective_ops"):
        if hasattr(context.Context, method):
            setattr(context.Context, method, _refusing(cluster))
    _refuse_eager_strategies()
