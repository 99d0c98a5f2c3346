"""Works out for which sizes of the inputs the traces of a module hold."""

import warnings
from collections.abc import Sequence
from typing import Any

import sympy
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from .._errors import BadInputError
from .._types import DynamicAxes
from .branches import Branch
from .capture import Capture
from .step import Step

_BATCH = "batch"
_NO_BOUND = 2**24  # The compiler's default.


def names_of_axes(step: Step, given: DynamicAxes) -> dict[str, dict[int, str]]:
    """The batch may vary without being named. An empty name is one that the trace is to find."""
    batch = next((axes[0] for axes in given.values() if 0 in axes), _BATCH)
    has_others = any(axis != 0 for axes in given.values() for axis in axes)
    sizes = [example.shape[:1] for example in step.examples.values()]
    names = {}
    for name, example in step.examples.items():
        is_open = has_others and name not in step.inputs and name not in given
        names[name] = dict.fromkeys(range(example.dim()) if is_open else (), "")
        if example.dim() > 0 and example.shape[:1] == sizes[0]:
            names[name][0] = batch
        names[name] |= {axis % example.dim(): own for axis, own in given.get(name, {}).items()}
    return names


class Sizes:
    def __init__(self, step: Step, names: DynamicAxes, captures: Sequence[Capture]) -> None:
        self._step = step
        self._labels = {(name, axis): x for name, axes in names.items() for axis, x in axes.items()}
        first = captures[0].sizes
        known = {first[name][axis]: x for (name, axis), x in self._labels.items() if x}
        for (name, axis), label in self._labels.items():
            self._labels[name, axis] = label or known.get(first[name][axis], f"{name}_{axis}")
        self._bounds = dict.fromkeys(self._labels.values(), (0, _NO_BOUND))
        self._fixed: dict[str, str] = {}  # With the reason.
        for each in captures:
            self._learn_from(each)

    def _learn_from(self, capture: Capture) -> None:
        labels = {}
        for (name, axis), label in self._labels.items():
            symbol = capture.sizes[name][axis]
            if not getattr(symbol, "free_symbols", None):
                self._fixed[label] = "loops over it, as a recurrent layer does, or makes it an int"
                continue
            labels[symbol] = sympy.Symbol(label, integer=True)
            if symbol in capture.bounds:
                (low, high), (least, most) = self._bounds[label], capture.bounds[symbol]
                self._bounds[label] = max(low, least), int(min(high, most))
        for branch in capture.branches:
            self._require(branch.condition.subs(labels), branch)

    def _require(self, condition: Any, branch: Branch) -> None:
        """Raises the lower bounds until it always holds, or else fixes its sizes."""
        symbols = [each for each in condition.free_symbols if each.name in self._bounds]
        for least in (1, 2):
            bounds = {
                x: (max(self._bounds[x.name][0], least), self._bounds[x.name][1]) for x in symbols
            }
            ranges = {x: ValueRanges(low, max(low, high)) for x, (low, high) in bounds.items()}
            if bound_sympy(condition, ranges).lower == sympy.true:
                # No batch and no sample is empty.
                self._bounds |= {x.name: each for x, each in bounds.items() if least > 1}
                return
        self._fixed |= {each.name: f"branches on it, at {branch.place}" for each in symbols}

    def shapes(self, given: DynamicAxes) -> dict[str, list[int | str]]:
        shapes: dict[str, list[int | str]] = {
            name: list(example.shape) for name, example in self._step.examples.items()
        }
        messages: dict[str, str] = {}
        for (name, axis), label in self._labels.items():
            if label not in self._fixed:
                shapes[name][axis] = label
                continue
            message = (
                f"axis {axis} of '{name}' can only have the size {shapes[name][axis]}, since the "
                f"module's code {self._fixed[label]}"
            )
            if label in given.get(name, {}).values():
                raise BadInputError(f"dynamic_axes: {message}")
            if axis == 0:
                messages.setdefault(label, message)
        for message in messages.values():
            warnings.warn(message, stacklevel=5)
        return shapes

    def record(self) -> dict[str, Any]:
        """Its part of the metadata that docs/training-models.md describes."""
        dims = {
            label: bounds
            for label, bounds in self._bounds.items()
            if bounds != (0, _NO_BOUND) and label not in self._fixed
        }
        batches = {label for (_, axis), label in self._labels.items() if axis == 0}
        return {"dims": dims, "reads_batch_size": not batches.isdisjoint({*dims, *self._fixed})}
