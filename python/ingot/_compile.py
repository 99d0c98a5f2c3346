"""From a model, in any of its forms, to a bundle."""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ._command import call, check_switches, flags_for
from ._errors import BadInputError
from ._torch import export
from ._types import Inputs, PathLike


def _model_file(model: Any, example_inputs: Inputs | None, folder: Path, **exporting: Any) -> Path:
    # A module cannot exist unless PyTorch is imported already.
    torch = sys.modules.get("torch")
    path = folder / "model.onnx"
    if torch is not None and isinstance(model, torch.nn.Module):
        export(model, example_inputs, path, **exporting)
    elif example_inputs is not None:
        raise BadInputError("example_inputs is for a PyTorch module, and this model is not one")
    elif exporting["dynamic_axes"] or exporting["output_names"]:
        raise BadInputError(
            "dynamic_axes and output_names are for a PyTorch module, and this model is not one"
        )
    elif isinstance(model, str | os.PathLike):
        return Path(model)
    elif isinstance(model, bytes | bytearray | memoryview):
        path.write_bytes(model)
    elif hasattr(model, "SerializeToString"):
        path.write_bytes(model.SerializeToString())
    else:
        raise BadInputError(
            "the model must be a path, the bytes of an ONNX file, a ModelProto or a PyTorch "
            f"module, and is a {type(model).__name__}"
        )
    return path


def _bound_files(bind: Inputs, folder: Path) -> dict[str, PathLike]:
    import numpy as np

    files: dict[str, PathLike] = {}
    for name, value in bind.items():
        if isinstance(value, str | os.PathLike):
            files[name] = value
        else:
            files[name] = folder / f"bound{len(files)}.npy"
            np.save(files[name], np.asarray(value))
    return files


def compile(
    model: Any,
    output: PathLike | None = None,
    *,
    target: str | list[str] | None = None,
    dims: Mapping[str, int | tuple[int, int]] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    bind: Inputs | None = None,
    state: Mapping[str, str] | None = None,
    optimize: bool = True,
    loss: str | None = None,
    optimizer: str | None = None,
    example_inputs: Inputs | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str]] | None = None,
    output_names: Sequence[str] | None = None,
    **options: object,
) -> Path:
    """Writes a bundle, as `ingot compile` does, and returns its path.

    Args:
        model: The path or the bytes of an ONNX file, a ModelProto, or a PyTorch module.
        output: By default the model's path, with the suffix `.ingot`.
        dims: Fixes or bounds named dimensions: `{"batch": 1, "seq": (1, 512)}`.
        shapes: The shapes of inputs, where the model names no dimensions.
        bind: Makes inputs constants. Each value is an array or the path of one.
        state: For each input that is a state, the output that is its next value.
        optimize: False is `-O0`.
        example_inputs: For a module: a tensor for each argument of `forward`, by its name.
        dynamic_axes: For a module: names for the axes that may vary, as `{"x": {0: "batch"}}`.
        output_names: For a module: what to call its results.
        options: Any other flag of the command: `precision="bf16"`, `devices=2`, `strict=True`.
    """
    check_switches("compile", options)
    if output is None:
        if not isinstance(model, str | os.PathLike):
            raise BadInputError("the model has no path, so `output` must name the bundle")
        output = Path(model).with_suffix(".ingot")
    bounds = {
        name: "..".join(map(str, size)) if isinstance(size, Sequence) else size
        for name, size in (dims or {}).items()
    }
    with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
        path = _model_file(
            model,
            example_inputs,
            Path(scratch),
            dynamic_axes=dynamic_axes,
            output_names=output_names,
            for_training=loss is not None,
        )
        named = {
            "output": output,
            "target": target,
            "dim": bounds,
            "shape": {name: ",".join(map(str, sizes)) for name, sizes in (shapes or {}).items()},
            "bind": bind and _bound_files(bind, Path(scratch)),
            "state": state,
            "loss": loss,
            "optimizer": optimizer,
        }
        call("compile", path, [*flags_for(named), *flags_for(options), f"-O{int(optimize)}"])
    return Path(output)
