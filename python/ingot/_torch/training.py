"""Exports a module with all that training it takes."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from .._errors import BadInputError, Error
from .._types import DynamicAxes, Inputs
from . import onnx_file
from .capture import Capture, capture
from .check import check, observe
from .gradients import Gradients
from .state import keeping_attributes
from .step import Step

_BATCH = "batch"
_NO_BOUND = 2**24  # The compiler's default.
_MODAL = (torch.nn.modules.dropout._DropoutNd, torch.nn.modules.batchnorm._BatchNorm)


def _with_several_samples(examples: Inputs) -> dict[str, torch.Tensor]:
    """A trace of one sample cannot tell the batch from an axis of size 1, and batch norm refuses it."""
    tensors = {name: torch.as_tensor(value) for name, value in examples.items()}
    if any(each.shape[:1] != (1,) for each in tensors.values()):
        return tensors
    return {name: torch.cat([each, each.flip(-1)]) for name, each in tensors.items()}


def _names_of_axes(step: Step, given: DynamicAxes) -> dict[str, dict[int, str]]:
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


def _settle_shapes(
    step: Step, names: DynamicAxes, given: DynamicAxes, captures: Sequence[Capture]
) -> tuple[dict[str, list[int | str]], dict[str, tuple[int, int]]]:
    """The inputs' shapes, and the bounds of the sizes for which the traces hold."""
    places = [(name, axis) for name, axes in names.items() for axis in axes]
    symbols = {place: [each.sizes[place[0]][place[1]] for each in captures] for place in places}
    labels = {(name, axis): names[name][axis] for name, axis in places}
    known = {symbols[place][0]: label for place, label in labels.items() if label}
    labels = {p: label or known.get(symbols[p][0], f"{p[0]}_{p[1]}") for p, label in labels.items()}
    fixed = {
        labels[p] for p in places if any(not getattr(s, "free_symbols", 0) for s in symbols[p])
    }

    shapes: dict[str, list[int | str]] = {n: list(x.shape) for n, x in step.examples.items()}
    bounds: dict[str, tuple[int, int]] = {}
    for (name, axis), label in labels.items():
        if label in fixed and label in given.get(name, {}).values():
            raise BadInputError(
                f"dynamic_axes: the module's code fixes axis {axis} of '{name}' at {shapes[name][axis]}"
            )
        if label in fixed:
            continue
        shapes[name][axis] = label
        for symbol, each in zip(symbols[name, axis], captures, strict=True):
            if limits := each.decomposed.range_constraints.get(symbol):
                low, high = bounds.get(label, (0, _NO_BOUND))
                least, most = limits.lower, limits.upper
                # PyTorch's own tests for contiguity rule out 0 and 1.
                bounds[label] = int(max(low, least if least > 2 else 0)), int(min(high, most))
    return shapes, {label: each for label, each in bounds.items() if each != (0, _NO_BOUND)}


@contextlib.contextmanager
def _explaining(activity: str) -> Iterator[None]:
    """PyTorch's warnings here are about tracing for inference, and its errors run to pages."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Error:
        raise
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        summary = next(iter(str(cause).strip().splitlines()), "")
        raise BadInputError(f"{activity}: {type(cause).__name__}: {summary}") from error
    finally:
        logger.setLevel(level)


def _capture_mode(step: Step, names: DynamicAxes, mode: str) -> Capture:
    trains = mode == "training"
    gradients = Gradients()
    with keeping_attributes(step.module), torch.random.fork_rng(devices=[]), torch.enable_grad():
        if not trains:
            step.module.eval()
        with _explaining(f"the module or its loss fails on example_inputs in {mode}"):
            expected = observe(step, gradients, backward=trains)
        with _explaining(f"PyTorch cannot export the module for {mode}"):
            axes = {name: set(each) for name, each in names.items()}
            captured = capture(step, gradients, axes, for_training=trains)
            check(step, captured, expected, backward=trains)
    return captured


def export_for_training(
    module: torch.nn.Module,
    examples: Inputs,
    path: Path,
    *,
    loss: Callable[..., Any] | None,
    dynamic_axes: DynamicAxes,
    output_names: Sequence[str] | None,
) -> None:
    """Leaves the module as it was."""
    parts = list(module.modules())
    if not any(part.training for part in parts) and any(isinstance(x, _MODAL) for x in parts):
        warnings.warn(
            "the whole module is in evaluation mode, so it trains without dropout or batch "
            "statistics, as it would in PyTorch; call module.train() first to have those",
            stacklevel=4,
        )
    with _explaining("the module or its loss fails on example_inputs"):
        step = Step(module, _with_several_samples(examples), loss, output_names)
    names = _names_of_axes(step, dynamic_axes)
    captures: Mapping[str, Capture] = {
        mode: _capture_mode(step, names, mode) for mode in ("training", "evaluation")
    }
    shapes, bounds = _settle_shapes(step, names, dynamic_axes, list(captures.values()))
    onnx_file.write(step, captures, shapes, step.state.record(bounds), path)
