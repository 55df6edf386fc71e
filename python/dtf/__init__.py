"""Compiles and runs dataflow programs on NumPy arrays, and serves TensorFlow's clients."""

from dtf._library import Error
from dtf.compiler import Diagnostic, Node, compile
from dtf.graph import Graph
from dtf.runtime import Entry, Port, Session, Task, run
from dtf.server import Server

__all__ = [
    "Diagnostic",
    "Entry",
    "Error",
    "Graph",
    "Node",
    "Port",
    "Server",
    "Session",
    "Task",
    "compile",
    "run",
]
