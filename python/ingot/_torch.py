"""A PyTorch module's way to ONNX."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ._errors import BadInputError
from ._types import Inputs


def export(
    module: Any,
    example_inputs: Inputs | None,
    path: Path,
    *,
    dynamic_axes: Mapping[str, Mapping[int, str]] | None,
    output_names: Sequence[str] | None,
    for_training: bool,
) -> None:
    """Leaves the module in the mode that it had."""
    import torch

    if not isinstance(example_inputs, Mapping):
        raise BadInputError(
            "a PyTorch module needs example_inputs: a dict with a tensor for each argument of "
            "its forward method, by name"
        )
    dynamic_axes = dynamic_axes or {}
    if unknown := dynamic_axes.keys() - example_inputs.keys():
        raise BadInputError(f"dynamic_axes names {sorted(unknown)}, which example_inputs lacks")
    dynamic_shapes = {name: dict(dynamic_axes.get(name, {})) or None for name in example_inputs}
    modes = {part: part.training for part in module.modules()}
    module.train(for_training)
    try:
        torch.onnx.export(
            module,
            f=path,
            kwargs={name: torch.as_tensor(value) for name, value in example_inputs.items()},
            output_names=output_names,
            dynamic_shapes=dynamic_shapes if dynamic_axes else None,
            dynamo=True,
            # The exporter's rewrites fold batch norm away, and merge and rename weights.
            optimize=False,
            verbose=False,
        )
    finally:
        for part, mode in modes.items():
            part.training = mode
