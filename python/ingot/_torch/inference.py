"""Exports a module in evaluation mode."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from onnxscript import ir

from .._types import DynamicAxes, Inputs
from .onnx_file import RECORD_KEY, as_initializer
from .state import State, evaluating
from .step import takes_by_position
from .value_checks import without_value_checks


def _add_state(model: Any, state: State) -> None:
    graph = model.graph
    record: dict[str, Any] = state.record() | {"dims": {}}
    for name in record["state"]:
        found = [
            each for each in (name, *state.aliases.get(name, ())) if each in graph.initializers
        ]
        if not found:
            tensor = as_initializer(name, state.tensors[name])
            graph.register_initializer(ir.Value(name=name, const_value=tensor))
            continue
        kept, *others = (graph.initializers.pop(each) for each in found)
        for other in others:
            other.replace_all_uses_with(kept)
        kept.name = name
        graph.register_initializer(kept)
    model.metadata_props[RECORD_KEY] = json.dumps(record)


def export_for_inference(
    module: torch.nn.Module,
    examples: Inputs,
    path: Path,
    *,
    dynamic_axes: DynamicAxes,
    output_names: Sequence[str] | None,
) -> None:
    """The file knows all of the module's state_dict, so that its bundle takes any saved one."""
    dynamic_shapes: Any = {name: dict(dynamic_axes.get(name, {})) or None for name in examples}
    # The exporter would take one tensor that is given twice for one input.
    tensors = {name: torch.as_tensor(value).clone() for name, value in examples.items()}
    arguments: dict[str, Any] = {"kwargs": tensors}
    if takes_by_position(module, list(examples)):
        arguments = {"args": tuple(tensors.values()), "input_names": list(tensors)}
        dynamic_shapes = tuple(dynamic_shapes.values())
    with evaluating(module, State(module)), without_value_checks():
        program = torch.onnx.export(
            module,
            **arguments,
            output_names=output_names,
            dynamic_shapes=dynamic_shapes if dynamic_axes else None,
            dynamo=True,
            # The exporter's rewrites fold batch norm away, and merge and rename weights.
            optimize=False,
            verbose=False,
        )
        _add_state(program.model, State(module))
        program.save(path, external_data=True)
