"""Compiles ONNX models ahead of time, and runs or trains them.

import ingot

bundle = ingot.compile("model.onnx", "model.ingot")
outputs = ingot.load(bundle).run({"x": array})
"""

from . import _native
from ._command import train
from ._compile import compile
from ._errors import BadInputError, DeadlineError, Error, FailedError
from ._model import Context, Model, Port, load
from ._trainer import Metrics, Trainer

__version__: str = _native.VERSION

__all__ = [
    "BadInputError",
    "Context",
    "DeadlineError",
    "Error",
    "FailedError",
    "Metrics",
    "Model",
    "Port",
    "Trainer",
    "compile",
    "load",
    "train",
]
