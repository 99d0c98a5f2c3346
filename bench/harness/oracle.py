"""Right answers, from ONNX Runtime, and how far another answer is from them."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnxruntime

Arrays = dict[str, npt.NDArray[Any]]

TOLERANCE = 1e-3


def load(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)


def save(path: Path, arrays: Arrays) -> None:
    np.savez(path, allow_pickle=False, **arrays)


def evaluate(model: Path, inputs: Arrays) -> Arrays:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def error(actual: Arrays, expected: Arrays) -> float:
    """The largest difference in any output, as a share of that output's largest value."""
    worst = 0.0
    for name, wanted in expected.items():
        given = actual.get(name)
        if given is None or given.shape != wanted.shape or not np.isfinite(given).all():
            return math.inf
        worst = max(worst, float(np.abs(given - wanted).max() / np.abs(wanted).max()))
    return worst


def rms_error(actual: Arrays, expected: Arrays) -> float:
    """The root mean square of the first output's differences, over that of its values."""
    name = next(iter(expected))
    return float(np.linalg.norm(actual[name] - expected[name]) / np.linalg.norm(expected[name]))
