"""Exports a module as `torch.onnx.export` does by default."""

import warnings
from pathlib import Path

import torch


def export(
    module: torch.nn.Module,
    inputs: dict[str, torch.Tensor],
    outputs: list[str],
    path: Path,
    shapes: object = None,
) -> Path:
    """`shapes` names the dynamic axes, by the position of each input."""
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=shapes,
            dynamo=True,
            external_data=False,
            verbose=False,
        )
    return path
