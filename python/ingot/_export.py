"""From a PyTorch module or a Keras model to an ONNX file."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._command import scratch_folder
from ._errors import BadInputError
from ._types import DynamicAxes, Inputs, PathLike


def _is_of(model: Any, package: str, kind: str) -> bool:
    """It cannot be, unless the package is imported already."""
    return package in sys.modules and isinstance(model, getattr(sys.modules[package], kind))


def is_module(model: Any) -> bool:
    return _is_of(model, "torch.nn", "Module") or _is_of(model, "keras", "Layer")


def write_module(
    model: Any,
    path: Path,
    example_inputs: Inputs | None,
    *,
    for_training: bool,
    loss: Callable[..., Any] | None,
    dynamic_axes: DynamicAxes | None,
    output_names: Sequence[str] | None,
) -> None:
    if not isinstance(example_inputs, Mapping) or not example_inputs:
        raise BadInputError(
            "a PyTorch module needs example_inputs: a dict with a tensor for each argument of "
            "its forward method, by name"
        )
    axes = dynamic_axes or {}
    if unknown := axes.keys() - example_inputs.keys():
        raise BadInputError(f"dynamic_axes names {sorted(unknown)}, which example_inputs lacks")
    if _is_of(model, "keras", "Layer"):
        backend = sys.modules["keras"].backend.backend()
        if backend != "torch":
            raise BadInputError(
                f"Keras runs on {backend} here; save the model as .keras, and load it in a program "
                "that sets KERAS_BACKEND=torch"
            )
        from ._torch.keras_loss import for_keras_model
        from ._torch.keras_model import KerasModule

        loss = None if loss is None else for_keras_model(loss)
        model = KerasModule(model, for_training=for_training, has_loss=loss is not None)
        # Its forward has no names for the exporter of inference to go by.
        for_training = True
    if for_training:
        from ._torch.training import export_for_training

        export_for_training(
            model, example_inputs, path, loss=loss, dynamic_axes=axes, output_names=output_names
        )
    else:
        from ._torch.inference import export_for_inference

        export_for_inference(
            model, example_inputs, path, dynamic_axes=axes, output_names=output_names
        )


def export(
    model: Any,
    output: PathLike,
    *,
    example_inputs: Inputs,
    loss: Callable[..., Any] | None = None,
    dynamic_axes: DynamicAxes | None = None,
    output_names: Sequence[str] | None = None,
) -> Path:
    """Writes an ONNX file that `ingot compile --loss` trains as the model's framework would.

    The arguments are those of `compile`. To any other reader the file is the model in evaluation
    mode. A `loss` becomes the output "loss", for `--loss output:loss`.
    """
    if not is_module(model):
        kind = type(model).__name__
        raise BadInputError(f"the model must be a PyTorch module or a Keras model, and is a {kind}")
    if loss is not None and not callable(loss):
        raise BadInputError(f"loss must be a callable; give {loss!r} to `ingot compile --loss`")
    path = Path(output)
    if not path.parent.is_dir() or path.is_dir():
        raise BadInputError(f"cannot write '{path}': it is a folder, or its folder does not exist")
    # The file appears whole or not at all, and after its data.
    with scratch_folder(".ingot-", path.parent) as scratch:
        write_module(
            model,
            Path(scratch) / path.name,
            example_inputs,
            for_training=True,
            loss=loss,
            dynamic_axes=dynamic_axes,
            output_names=output_names,
        )
        for name in sorted(os.listdir(scratch), reverse=True):
            os.replace(Path(scratch) / name, path.with_name(name))
    return path
