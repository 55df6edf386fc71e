"""Any `tf.function`, with dtf running its graph."""

from __future__ import annotations

import contextlib
import functools
import inspect
import threading
import weakref
from typing import Any, Callable, Iterator

import numpy as np
import tensorflow as tf

from dtf._keras.captures import Names
from dtf._keras.engine import Engine, check_options
from dtf._keras.traces import Trace, array_of, assemble, components_of
from dtf.compiler import FilePath, given_options


def _is_data(value: Any) -> bool:
    return isinstance(value, (np.ndarray, np.generic, tf.Tensor, tf.SparseTensor, tf.RaggedTensor))


def _identity_of(value: Any) -> Any:
    """Any other argument is part of the trace."""
    is_plain = value is None or isinstance(value, (bool, int, float, str, bytes))
    return (type(value), value) if is_plain else id(value)


class Function:
    """After each call, TensorFlow's variables hold what the function has left in them."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        self._python = getattr(function, "python_function", function)
        self._signature = getattr(function, "input_signature", None)
        self._options, self._names = options, Names()
        # With its arguments, so that their identities stay theirs.
        self._traces: dict[Any, tuple[Trace, Any]] = {}
        self._engine: Engine | None = None
        self._lock = threading.RLock()
        self._holds = 0
        functools.update_wrapper(self, self._python, updated=())

    def __set_name__(self, owner: type, name: str) -> None:
        self._attribute = name

    def __get__(self, instance: Any, owner: type | None = None) -> Function:
        """As a method, it is one function for each object."""
        if instance is None:
            return self
        bound = Function(self._python.__get__(instance, owner), self._options)
        bound._signature = self._signature
        vars(instance)[self._attribute] = bound
        return bound

    def _conformed(self, arguments: Any, named: Any) -> tuple[Any, Any]:
        """The arguments, as the input signature has them."""
        bound = inspect.signature(self._python).bind(*arguments, **named)
        bound.apply_defaults()

        def conform(spec: Any, value: Any) -> Any:
            if isinstance(spec, dict):
                return {key: conform(spec[key], value[key]) for key in spec}
            if tf.nest.is_nested(spec):
                parts = [conform(*pair) for pair in zip(spec, value)]
                return type(spec)(*parts) if hasattr(spec, "_fields") else type(spec)(parts)
            if isinstance(spec, tf.TensorSpec):
                value = tf.convert_to_tensor(value, spec.dtype)
            if not spec.is_compatible_with(value):
                raise TypeError(
                    f"the signature has {spec}, but the argument is {tf.type_spec_from_value(value)}"
                )
            return value

        given = conform(tuple(self._signature or ()), bound.args)
        return (*given, *bound.args[len(given) :]), bound.kwargs

    def _trace_for(self, call: Any, leaves: list[Any], specs: list[Any]) -> Trace:
        others = [None if _is_data(x) else x for x in leaves]
        outline = tf.nest.pack_sequence_as(call, list(range(len(leaves))))
        key = repr(outline), *specs, *map(_identity_of, others)
        if key not in self._traces:

            def invoke(*components: Any) -> Any:
                data = assemble(specs, components)
                merged = [other if x is None else x for x, other in zip(data, others)]
                arguments, named = tf.nest.pack_sequence_as(outline, merged)
                return self._python(*arguments, **named)

            self._traces[key] = (
                Trace(invoke, components_of(specs), self._names, autograph=True),
                others,
            )
        return self._traces[key][0]

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if not tf.executing_eagerly():
            return self._python(*arguments, **named)
        call = (
            self._conformed(arguments, named) if self._signature is not None else (arguments, named)
        )
        leaves = tf.nest.flatten(call)
        data = [(x if tf.is_tensor(x) else tf.constant(x)) if _is_data(x) else None for x in leaves]
        specs = [None if x is None else tf.type_spec_from_value(x) for x in data]
        declared = tf.nest.flatten(self._signature or ())
        specs[: len(declared)] = declared
        with self._lock:
            trace = self._trace_for(call, leaves, specs)
            if not self._engine:
                self._engine = Engine(self._names, self._options)
                self._closer = weakref.finalize(self, self._engine.close)
            try:
                stacks = [array_of(x)[None] for x in components_of(data)]
                return trace.results_of(self._engine.run(trace, stacks, 1), 0)
            finally:
                if not self._holds:
                    self._engine.take_back()

    @contextlib.contextmanager
    def resident(self) -> Iterator[None]:
        """Within it, the variables stay on dtf, and TensorFlow's are neither read nor written."""
        with self._lock:
            self._holds += 1
        try:
            yield
        finally:
            with self._lock:
                self._holds -= 1
                if self._engine and not self._holds:
                    self._engine.take_back()

    def close(self) -> None:
        """Frees what it holds on the tasks. A later call starts anew."""
        with self._lock:
            if self._engine:
                self._engine = None
                self._closer()


def function(
    f: Callable[..., Any] | None = None,
    *,
    replicas: int | None = None,
    cluster: Any = None,
    tls: FilePath | None = None,
    **options: Any,
) -> Any:
    """Runs a function of TensorFlow's ops on dtf, in place of `tf.function`.

    It is also a decorator, and takes a `tf.function` too. The keywords are those of `fit`.
    """
    options.update(given_options(replicas=replicas, cluster=cluster, tls=tls))
    check_options("dtf.function", options)
    return functools.partial(Function, options=options) if f is None else Function(f, options)
