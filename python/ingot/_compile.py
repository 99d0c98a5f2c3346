"""From a model, in any of its forms, to a bundle."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ._command import Progress, call, check_switches, flags_for, listed, scratch_folder
from ._errors import BadInputError
from ._export import is_module, write_module
from ._types import DynamicAxes, Inputs, PathLike


def _model_file(model: Any, example_inputs: Inputs | None, folder: Path, **exporting: Any) -> Path:
    path = folder / "model.onnx"
    if is_module(model):
        write_module(model, path, example_inputs, **exporting)
    elif exporting["loss"] is not None:
        raise BadInputError(
            "a loss that is a callable is for a PyTorch module, and this model is not one"
        )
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
            "the model must be a path, the bytes of an ONNX file, a ModelProto, a PyTorch "
            f"module or a Keras model, and is a {type(model).__name__}"
        )
    return path


def bound_files(bind: Inputs, folder: Path) -> dict[str, PathLike]:
    import numpy as np

    files: dict[str, PathLike] = {}
    for name, value in bind.items():
        if isinstance(value, str | os.PathLike):
            files[name] = value
        else:
            files[name] = folder / f"bound{len(files)}.npy"
            np.save(files[name], np.asarray(value))
    return files


def _shape_text(name: str, sizes: Iterable[int]) -> str:
    if not isinstance(sizes, Iterable):
        raise BadInputError(f"shapes: '{name}' takes a size for each axis, such as (1, 3)")
    return ",".join(map(str, sizes))


def compile(
    model: Any,
    output: PathLike | None = None,
    *,
    target: str | list[str] | None = None,
    dims: Mapping[str, int | tuple[int, int] | str] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    bind: Inputs | None = None,
    feed: Sequence[str] | None = None,
    state: Mapping[str, str] | None = None,
    optimize: bool = True,
    loss: str | Callable[..., Any] | None = None,
    optimizer: str | None = None,
    class_weights: Sequence[float] | None = None,
    example_inputs: Inputs | None = None,
    dynamic_axes: DynamicAxes | None = None,
    output_names: Sequence[str] | None = None,
    progress: Callable[[Progress], object] | None = None,
    **options: object,
) -> Path:
    """Writes a bundle, as `ingot compile` does, and returns its path.

    Args:
        model: An ONNX file's path or bytes, an exporter's folder, a ModelProto, a PyTorch module or
            a Keras model.
        output: By default the model's path, with the suffix `.ingot`.
        dims: Fixes or bounds named dimensions: `{"batch": 1, "seq": (1, 512)}`. Text is
            as for `--dim`, so `"1..4096@1@512"` also names the sizes to optimise for.
        shapes: The shapes of inputs, where the model names no dimensions.
        bind: Makes inputs constants, or replaces initializers. A value is an array or its path.
        feed: Inputs that are to stay inputs, though they have initializers.
        state: For each input that is a state, the output that is its next value.
        optimize: False is `-O0`.
        loss: As for `--loss`. For a module, also a callable of its output and the label.
        class_weights: What each class weighs in the loss.
        example_inputs: For a module: a tensor for each argument of `forward`, by its name, and for
            a loss that is a callable a "label".
        dynamic_axes: For a module: names for the axes that may vary, as `{"x": {0: "batch"}}`.
        output_names: For a module: what to call its results.
        progress: Is called as kernels are compiled. An exception from it stops the compile.
        options: Any other flag of the command: `precision="bf16"`, `devices=2`, `strict=True`.
    """
    check_switches("compile", options)
    for name, given in {"dims": dims, "shapes": shapes, "bind": bind}.items():
        if not isinstance(given, Mapping | None):
            raise BadInputError(f"{name} must be a dict by name, and is a {type(given).__name__}")
    if not (loss is None or isinstance(loss, str) or callable(loss)):
        raise BadInputError(
            f"loss must be one name or one callable, and is a {type(loss).__name__}"
        )
    if output is None:
        if not isinstance(model, str | os.PathLike):
            raise BadInputError("the model has no path, so `output` must name the bundle")
        source = Path(model)
        is_folder = source.is_dir()
        output = f"{os.path.abspath(source)}.ingot" if is_folder else source.with_suffix(".ingot")
    bounds = {
        name: "..".join(map(str, size)) if isinstance(size, tuple | list) else size
        for name, size in (dims or {}).items()
    }
    with scratch_folder() as scratch:
        path = _model_file(
            model,
            example_inputs,
            Path(scratch),
            dynamic_axes=dynamic_axes,
            output_names=output_names,
            for_training=loss is not None,
            loss=loss if callable(loss) else None,
        )
        named = {
            "output": output,
            "target": target,
            "dim": bounds,
            "shape": {name: _shape_text(name, sizes) for name, sizes in (shapes or {}).items()},
            "bind": bind and bound_files(bind, Path(scratch)),
            "feed": feed,
            "state": state,
            "loss": "output:loss" if callable(loss) else loss,
            "class_weights": None if class_weights is None else listed(class_weights),
            "optimizer": optimizer,
        }
        call(
            "compile",
            path,
            [*flags_for(named), *flags_for(options), "-O1" if optimize else "-O0"],
            progress,
        )
    return Path(output)
