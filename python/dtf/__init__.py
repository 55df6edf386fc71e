"""Compiles and runs dataflow programs on NumPy arrays, trains Keras models, and serves TensorFlow's clients."""

from typing import TYPE_CHECKING, Any

from dtf._library import Error
from dtf.compiler import Diagnostic, Node, compile
from dtf.graph import Graph
from dtf.plans import Plan, plan
from dtf.runtime import Entry, Port, Sequence, Session, Task, run
from dtf.server import Server

__all__ = [
    "Diagnostic",
    "Entry",
    "Error",
    "Graph",
    "Node",
    "Plan",
    "Port",
    "Sequence",
    "Server",
    "Session",
    "Task",
    "compile",
    "plan",
    "run",
]

if TYPE_CHECKING:
    from dtf._keras import evaluate as evaluate
    from dtf._keras import fit as fit
    from dtf._keras import function as function
    from dtf._keras import predict as predict


def __getattr__(name: str) -> Any:
    """These need TensorFlow, which is slow to import and may be absent."""
    if name not in ("evaluate", "fit", "function", "predict"):
        raise AttributeError(f"module 'dtf' has no attribute '{name}'")
    from dtf import _keras

    return getattr(_keras, name)
