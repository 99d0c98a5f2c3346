"""Compiles ONNX models ahead of time, and runs or trains them.

import ingot

bundle = ingot.compile("model.onnx", "model.ingot")
outputs = ingot.load(bundle).run({"x": array})
"""

import sys

try:
    from . import _native
except ImportError as error:
    # A wheel has an extension for each older Python. A checkout has only that of the stable ABI.
    if sys.version_info >= (3, 12):
        raise
    raise ImportError(
        f"this build of Ingot needs Python 3.12 or later, and this is {sys.version.split()[0]}; "
        "use `./dev python`, or for 3.10 and 3.11 install the wheel that `./dev package` makes"
    ) from error

from ._command import Progress, train
from ._compile import compile
from ._errors import BadInputError, DeadlineError, Error, FailedError, QueueFullError
from ._export import export
from ._generation.generator import Generator, Statistics
from ._generation.request import Generation, Piece, Request
from ._model import Context, Model, Port, load
from ._native import Cancellation, DeviceTensor
from ._trainer import Metrics, Trainer

__version__: str = _native.VERSION

__all__ = [
    "BadInputError",
    "Cancellation",
    "Context",
    "DeadlineError",
    "DeviceTensor",
    "Error",
    "FailedError",
    "Generation",
    "Generator",
    "Metrics",
    "Model",
    "Piece",
    "Port",
    "Progress",
    "QueueFullError",
    "Request",
    "Statistics",
    "Trainer",
    "compile",
    "export",
    "load",
    "train",
]
