"""Measures how adversarial examples transfer between image classifiers."""

from rap._attack import Attack
from rap._classifier import Classifier
from rap._commands import attack, score
from rap._model import Model
from rap._monitor import Notice, Trace
from rap._native import Error, InputError, version
from rap._results import Result, Scores, Sweep, load, load_sweep

__all__ = [
    "Attack",
    "Classifier",
    "Error",
    "InputError",
    "Model",
    "Notice",
    "Result",
    "Scores",
    "Sweep",
    "Trace",
    "attack",
    "load",
    "load_sweep",
    "score",
    "version",
]
