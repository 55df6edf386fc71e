"""`model.fit`, `model.evaluate` and `model.predict`, with dtf running the steps."""

from __future__ import annotations

import contextlib
import os
import weakref
from typing import Any, Mapping

import keras
import numpy as np
import tensorflow as tf
from keras.src.trainers.data_adapters.array_slicing import train_validation_split

from dtf._keras.batches import Batches, Position
from dtf._keras.captures import Names
from dtf._keras.engine import Engine, check_options
from dtf._keras.logdir import Logdir, Progress
from dtf._keras.passes import Pass
from dtf._keras.traces import Trace, assemble, components_of
from dtf.compiler import FilePath, given_options

_names: weakref.WeakKeyDictionary[Any, Names] = weakref.WeakKeyDictionary()


def _check(model: Any, method: str, options: Mapping[str, Any]) -> None:
    caller = f"dtf.{method}"
    if not isinstance(model, keras.Model):
        raise TypeError(f"{caller} takes a Keras 3 model, not a {type(model).__name__}")
    check_options(caller, options)
    # A task of keras-hub overrides the method only to apply its preprocessor.
    is_own = getattr(type(model), method) is not getattr(keras.Model, method)
    faults = {
        f"Keras's backend is {keras.backend.backend()}, and not tensorflow": keras.backend.backend() != "tensorflow",
        "it is not compiled": method != "predict" and not model.compiled,
        "it is compiled with run_eagerly=True": model.run_eagerly,
        "it was made under a tf.distribute strategy; pass replicas or cluster instead": getattr(model, "_distribute_strategy", None),
        f"its class overrides {method}, which would not run; apply any preprocessor to the data first": is_own and getattr(model, "preprocessor", True) is not None,
    }  # fmt: skip
    for fault, holds in faults.items():
        if holds:
            raise ValueError(f"{caller} cannot take the model '{model.name}': {fault}")


def _trace(model: Any, mode: str, batches: Batches) -> Trace:
    """It is kept with Keras's own function, which `compile` drops."""
    getattr(model, f"make_{mode}_function")()
    traces = vars(getattr(model, f"{mode}_function")).setdefault("_dtf_traces", {})
    key = repr(batches.specs)
    if key not in traces:
        step, specs = getattr(model, f"{mode}_step"), batches.specs
        try:
            traces[key] = Trace(lambda *data: step(assemble(specs, data)), components_of(specs),
                                _names[model], autograph=False)  # fmt: skip
        except (
            tf.errors.OperatorNotAllowedInGraphError,
            NotImplementedError,
            AttributeError,
        ) as error:
            raise ValueError(
                f"the {mode}_step of '{model.name}' cannot be traced for dtf: {error}"
            ) from error
    found: Trace = traces[key]
    return found


def _engine_for(model: Any, options: Mapping[str, Any]) -> contextlib.closing[Engine]:
    return contextlib.closing(Engine(_names.setdefault(model, Names()), options))


def _callback_list(given: Any, model: Any, verbose: Any, **more: Any) -> Any:
    if isinstance(given, keras.callbacks.CallbackList):
        return given
    return keras.callbacks.CallbackList(
        given, add_progbar=verbose != 0, model=model, verbose=verbose, **more
    )


def _final_logs(model: Any, trace: Trace, results: list[Any] | None) -> dict[str, Any]:
    """Keras's own steps end with the metrics' results, which spares computing those again."""
    logs = {} if results is None else trace.results_of(results, -1)
    methods = "train_step", "test_step", "compute_metrics"
    is_plain = all(getattr(type(model), x) is getattr(keras.Model, x) for x in methods)
    return dict(logs if is_plain else model._get_metrics_result_or_logs(logs))


def _as_python(value: Any) -> Any:
    return float(value) if np.ndim(value) == 0 else value


def _test(
    model: Any, steps: Pass, trace: Trace, batches: Batches, callbacks: Any
) -> dict[str, Any]:
    batches.rewind()
    model.stop_evaluating = False
    callbacks.on_test_begin()
    model.reset_metrics()
    latest = None
    for _, results in steps.run():
        latest = results
    logs: dict[str, Any] = tf.nest.map_structure(_as_python, _final_logs(model, trace, latest))
    callbacks.on_test_end(logs)
    return logs


class _Fit:
    def __init__(self, model: Any, engine: Engine, batches: Batches, validation: Batches | None,
                 callbacks: Any, logdir: Logdir | None) -> None:  # fmt: skip
        self.model, self.engine, self.callbacks, self.logdir = model, engine, callbacks, logdir
        self.batches, self.validation = batches, validation
        self.trace = _trace(model, "train", batches)
        self.steps = Pass(model, "train", engine, self.trace, batches, callbacks)
        if validation:
            self.test_trace = _trace(model, "test", validation)
            engine.check(self.test_trace)
            self.test_steps = Pass(model, "test", engine, self.test_trace, validation, callbacks)

    def variables(self) -> list[Any]:
        """The model's own, and then any others that its step changes."""
        model = self.model
        own = [
            *model.variables,
            *getattr(model.optimizer, "variables", ()),
            *model.metrics_variables,
        ]
        resources = self.trace.names.resources
        others = [each for name, each in resources.items() if name in self.trace.written]
        return list({id(each): each for each in [*(x.value for x in own), *others]}.values())

    def save(self, epoch: int, step: int) -> None:
        if self.logdir:
            self.engine.take_back()
            history = self.model.history
            self.logdir.save(self.variables(), Progress(epoch, step, self.batches.position, history.epoch,
                                                        history.history, self.model.stop_training))  # fmt: skip

    def resume(self, epoch: int) -> tuple[int, int]:
        progress = self.logdir.restore(self.variables()) if self.logdir else None
        if not progress:
            return epoch, 0
        self.batches.position = Position(*progress.position)
        self.model.history.epoch, self.model.history.history = progress.epochs, progress.history
        self.model.stop_training = progress.is_stopped
        return progress.epoch, progress.step

    def run_epoch(self, epoch: int, first_step: int, validates: bool) -> dict[str, Any]:
        if first_step == 0:
            self.model.reset_metrics()
        self.callbacks.on_epoch_begin(epoch)
        latest = None
        for step, results in self.steps.run(first_step):
            latest = results
            if self.logdir and self.logdir.is_due() and step != self.batches.per_epoch:
                self.save(epoch, step)
        is_resumed_at_end = latest is None and first_step > 0
        logs = (
            self.model.get_metrics_result()
            if is_resumed_at_end
            else _final_logs(self.model, self.trace, latest)
        )
        if self.validation and validates:
            tested = _test(
                self.model, self.test_steps, self.test_trace, self.validation, self.callbacks
            )
            logs.update({f"val_{name}": value for name, value in tested.items()})
        self.callbacks.on_epoch_end(epoch, logs)
        self.save(epoch + 1, 0)
        return dict(logs)


def fit(
    model: Any,
    x: Any = None,
    y: Any = None,
    batch_size: int | None = None,
    epochs: int = 1,
    verbose: Any = "auto",
    callbacks: Any = None,
    validation_split: float = 0.0,
    validation_data: Any = None,
    shuffle: Any = True,
    class_weight: Any = None,
    sample_weight: Any = None,
    initial_epoch: int = 0,
    steps_per_epoch: int | None = None,
    validation_steps: int | None = None,
    validation_batch_size: int | None = None,
    validation_freq: int | list[int] = 1,
    *,
    logdir: str | os.PathLike[str] | None = None,
    checkpoint_seconds: float = 600,
    replicas: int | None = None,
    cluster: Any = None,
    tls: FilePath | None = None,
    **options: Any,
) -> Any:
    """Trains a compiled Keras model on dtf, as `model.fit` would, and returns its `History`.

    The model and its optimizer hold the trained values afterwards. The arguments up to
    `validation_freq` are Keras's own.

    Args:
        logdir: A folder to save progress in. The same call then resumes from there.
        checkpoint_seconds: How often to save within an epoch, beside after each.
        replicas: Divides each batch among so many workers. Without a cluster, they are started on
            this machine.
        cluster: The path of a cluster file, a dict like one, or a `ClusterSpec`.
        tls: The folder that `dtf-run --make-certificates` wrote, for a cluster on a network.
        **options: The other options in docs/keras.md, which are the runtime's and the compiler's.
    """
    options.update(given_options(replicas=replicas, cluster=cluster, tls=tls))
    _check(model, "fit", options)
    model._should_eval(0, validation_freq)
    if validation_split and validation_data is None:
        (x, y, sample_weight), validation_data = train_validation_split(
            (x, y, sample_weight), validation_split
        )
    batches = Batches(
        steps_per_epoch,
        batch_size,
        shuffle,
        x=x,
        y=y,
        sample_weight=sample_weight,
        class_weight=class_weight,
    )
    validation = None
    if validation_data is not None:
        parts = dict(
            zip(("x", "y", "sample_weight"), keras.utils.unpack_x_y_sample_weight(validation_data))
        )
        validation = Batches(validation_steps, validation_batch_size or batch_size, False, **parts)
    batches.rewind()
    callbacks = _callback_list(
        callbacks, model, verbose, add_history=True, epochs=epochs, steps=batches.per_epoch
    )

    logs = None
    with contextlib.ExitStack() as held:
        folder = (
            held.enter_context(contextlib.closing(Logdir(logdir, checkpoint_seconds)))
            if logdir
            else None
        )
        engine = held.enter_context(_engine_for(model, options))
        model.stop_training = False
        callbacks.on_train_begin()
        training = _Fit(model, engine, batches, validation, callbacks, folder)
        first, step = training.resume(model._initial_epoch or initial_epoch)
        for epoch in range(first, epochs):
            if model.stop_training:
                break
            logs = training.run_epoch(
                epoch, step if epoch == first else 0, model._should_eval(epoch, validation_freq)
            )
        if isinstance(model.optimizer, keras.optimizers.Optimizer) and epochs > 0:
            model.optimizer.finalize_variable_values(model.trainable_weights)
        callbacks.on_train_end(logs)
        # A callback may have put the best weights back.
        if model.stop_training and logs is not None:
            training.save(model.history.epoch[-1] + 1, 0)
    return model.history


def evaluate(
    model: Any,
    x: Any = None,
    y: Any = None,
    batch_size: int | None = None,
    verbose: Any = "auto",
    sample_weight: Any = None,
    steps: int | None = None,
    callbacks: Any = None,
    return_dict: bool = False,
    *,
    replicas: int | None = None,
    cluster: Any = None,
    tls: FilePath | None = None,
    **options: Any,
) -> Any:
    """As `model.evaluate`, on dtf. The keywords that Keras lacks are those of `fit`."""
    options.update(given_options(replicas=replicas, cluster=cluster, tls=tls))
    _check(model, "evaluate", options)
    batches = Batches(steps, batch_size, False, x=x, y=y, sample_weight=sample_weight)
    callbacks = _callback_list(callbacks, model, verbose, epochs=1, steps=batches.per_epoch)
    with _engine_for(model, options) as engine:
        trace = _trace(model, "test", batches)
        logs = _test(
            model, Pass(model, "test", engine, trace, batches, callbacks), trace, batches, callbacks
        )
    return logs if return_dict else model._flatten_metrics_in_order(logs)


def _joined(spec: Any, *parts: Any) -> Any:
    """Batches that differ in another size than their rows give a ragged tensor, as in Keras."""
    if spec is None:
        return None
    if isinstance(spec, tf.SparseTensorSpec):
        return tf.sparse.concat(0, parts)
    if isinstance(spec, tf.RaggedTensorSpec):
        return tf.concat(parts, 0)
    if len({part.shape[1:] for part in parts}) > 1:
        return tf.concat([tf.RaggedTensor.from_tensor(x, ragged_rank=x.ndim - 1) for x in parts], 0)
    return np.concatenate(parts).astype(spec.dtype.as_numpy_dtype, copy=False)


def _rows_of(trace: Trace, stacks: list[Any]) -> list[Any]:
    """The results of a stack's steps, in as few parts as they can be."""
    if all(x is None or isinstance(x, tf.TensorSpec) for x in tf.nest.flatten(trace.results)):
        rows = [
            x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]) if x.ndim > 1 else x for x in stacks
        ]
        return [assemble(trace.results, rows)]
    batches = [trace.results_of(stacks, step) for step in range(len(stacks[0]))]
    return list(
        tf.nest.map_structure(lambda x: x.numpy() if isinstance(x, tf.Tensor) else x, batches)
    )


def predict(
    model: Any,
    x: Any,
    batch_size: int | None = None,
    verbose: Any = "auto",
    steps: int | None = None,
    callbacks: Any = None,
    *,
    replicas: int | None = None,
    cluster: Any = None,
    tls: FilePath | None = None,
    **options: Any,
) -> Any:
    """As `model.predict`, on dtf. The keywords that Keras lacks are those of `fit`."""
    options.update(given_options(replicas=replicas, cluster=cluster, tls=tls))
    _check(model, "predict", options)
    batches = Batches(steps, batch_size, False, x=x)
    callbacks = _callback_list(callbacks, model, verbose, epochs=1, steps=batches.per_epoch)
    with _engine_for(model, options) as engine:
        trace = _trace(model, "predict", batches)
        model.stop_predicting = False
        callbacks.on_predict_begin()
        stacks = Pass(model, "predict", engine, trace, batches, callbacks).run()
        parts = [part for _, results in stacks for part in _rows_of(trace, results)]
        callbacks.on_predict_end()
    if not parts:
        raise ValueError("the data has no batches")
    return tf.nest.map_structure(_joined, trace.results, *parts, check_types=False)
