"""Traces Keras's steps and other functions of TensorFlow 2, and runs them on dtf."""

from dtf._keras.functions import function
from dtf._keras.trainer import evaluate, fit, predict

__all__ = ["evaluate", "fit", "function", "predict"]
