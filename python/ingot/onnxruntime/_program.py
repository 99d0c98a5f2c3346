"""One loaded bundle, whose outputs come back in the forms that the ONNX file declares."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._model import Model
from .._native import Cancellation
from .._types import Inputs

Results: TypeAlias = dict[str, Any]
# Makes one of the file's outputs from the bundle's, which are all tensors.
Form: TypeAlias = Callable[[Results], Any]


def _rows(name: str, results: Results) -> list[Any]:
    return [results[name][row, ...] for row in range(len(results[name]))]


def _items(name: str, results: Results) -> list[Any]:
    names = itertools.takewhile(results.__contains__, (f"{name}.{i}" for i in itertools.count()))
    return [results[each] for each in names]


def _strings(name: str, labels: NDArray[Any], results: Results) -> NDArray[Any]:
    return labels[results[name], ...]


def _maps(name: str, keys: list[str | int], results: Results) -> list[dict[str | int, float]]:
    return [dict(zip(keys, row)) for row in results[name].tolist()]  # noqa: B905


def _forms(model: Model, output_types: Mapping[str, str]) -> dict[str, Form]:
    """For each output that is not simply the bundle's tensor of its name."""
    tensors = {port.name for port in model.outputs}
    forms: dict[str, Form] = {}
    for name, type_ in output_types.items():
        if name not in tensors:
            forms[name] = functools.partial(_items, name)
        elif "seq(tensor(" in type_:
            forms[name] = functools.partial(_rows, name)
    for port in model.outputs:
        if (labels := model.labels.get(port.name)) and port.type == "i64":
            forms[port.name] = functools.partial(_strings, port.name, np.array(labels, object))
        elif labels:
            forms[port.name] = functools.partial(_maps, port.name, labels)
    return forms


class Program:
    def __init__(self, model: Model, output_types: Mapping[str, str]) -> None:
        """`output_types` are those that the ONNX file declares, if that is known."""
        self.model = model
        self._forms = _forms(model, output_types)

    def run(self, inputs: Inputs, out: Inputs | None, cancellation: Cancellation | None) -> Results:
        results = self.model.run(inputs, out=out, cancellation=cancellation)
        if not self._forms:
            return results
        return results | {name: form(results) for name, form in self._forms.items()}
