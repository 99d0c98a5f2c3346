"""Runs each export on the adapter and on ONNX Runtime, and compares every output in its form."""

import math
from typing import Any

import ingot.onnxruntime
import numpy as np
import onnxruntime

from bench.harness.report import Report, table
from bench.trees.exports import Array, Case

TOLERANCE = 1e-4


def _row_errors(ours: Any, theirs: Any) -> Array:
    """Relative to the output's largest value. A wrong form or a wrong label is infinitely wrong."""
    if isinstance(theirs, list):
        if [list(row) for row in ours] != [list(row) for row in theirs]:
            return np.array([math.inf])
        ours, theirs = (np.array([list(row.values()) for row in each]) for each in (ours, theirs))
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return np.array([math.inf])
    is_equal = (ours == theirs) | ((ours != ours) & (theirs != theirs))
    if theirs.dtype.kind != "f":
        return np.where(is_equal, 0, math.inf)
    errors = np.abs(ours - theirs) / np.nanmax(np.abs(theirs))
    return np.where(is_equal, 0, np.nan_to_num(errors, nan=math.inf))


def _error(case: Case) -> float:
    model, rows = case.export()
    options = onnxruntime.SessionOptions()
    # On more threads it sums the trees in another order, which decides tied votes.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    theirs = onnxruntime.InferenceSession(model.SerializeToString(), options)
    ours = ingot.onnxruntime.InferenceSession(model.SerializeToString())
    return max(
        float(_row_errors(*pair).max())
        for batch in ({"X": rows[:1]}, {"X": rows[1:14]}, {"X": rows})
        for pair in zip(ours.run(None, batch), theirs.run(None, batch), strict=True)
    )


def run(cases: dict[str, Case]) -> Report:
    errors = {name: _error(case) for name, case in cases.items()}
    wrong = [[name, f"{error:.1e}"] for name, error in errors.items() if not error <= TOLERANCE]
    text = (
        f"{len(errors) - len(wrong)} of {len(errors)} exports agree with ONNX Runtime "
        f"{onnxruntime.__version__} at 1, 13 and 1,000 rows: equal labels, and scores within "
        f"{TOLERANCE:g} of the largest."
    )
    if wrong:
        text += "\n\n" + table(["Export", "Error"], wrong)
    return Report(text, {"errors": errors}, passed=not wrong)
