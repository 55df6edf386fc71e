"""Runs TensorFlow's distributed programs on dtf's tasks."""

from dtf.server import Server

__all__ = ["Server"]
