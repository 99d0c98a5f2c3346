"""Exports a module with all that training it takes."""

import contextlib
import io
import logging
import re
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from .._errors import BadInputError, Error
from .._types import DynamicAxes, Inputs
from . import onnx_file
from .branches import is_users
from .capture import Capture, capture
from .check import check, check_after_training, lower_bounds_by_trial, observe
from .gradients import Gradients
from .sizes import Sizes, names_of_axes
from .state import evaluating, keeping_attributes
from .step import Step

_MODAL = (torch.nn.modules.dropout._DropoutNd, torch.nn.modules.batchnorm._BatchNorm)


def _with_several_samples(examples: Inputs) -> dict[str, torch.Tensor]:
    """A trace cannot tell one sample from an axis of size 1, and batch norm refuses it."""
    tensors = {name: torch.as_tensor(value) for name, value in examples.items()}
    if any(each.shape[:1] != (1,) for each in tensors.values()):
        return tensors
    return {name: torch.cat([each, each.flip(-1)]) for name, each in tensors.items()}


def _describe(error: BaseException) -> str:
    """Its first cause, and the last line of the user's code or of a layer on the way there."""
    frames: list[traceback.FrameSummary] = []
    while True:
        frames += traceback.extract_tb(error.__traceback__)
        if error.__cause__ is None:
            break
        error = error.__cause__
    if isinstance(error, GuardOnDataDependentSymNode):
        text = "a tensor's value decides a branch or a size; choose with torch.where, or mask"
    else:
        paragraphs = re.sub(r"\x1b\[\d+m", "", str(error)).strip().split("\n\n")
        # Keras puts a paragraph of its own before the cause.
        is_wrapped = paragraphs[0].startswith("Exception encountered") and len(paragraphs) > 1
        first_line = paragraphs[is_wrapped].partition("\n")[0]
        text = f"{type(error).__name__}: {first_line}"
    outside = [x for x in frames if is_users(x.filename) and not x.filename.startswith("<")]
    own = [x for x in outside if "/lib/python" not in x.filename or x.name in ("forward", "call")]
    return text + (f" (at {Path(own[-1].filename).name}:{own[-1].lineno})" if own else "")


@contextlib.contextmanager
def _explaining(activity: str) -> Iterator[None]:
    """PyTorch's warnings here are about tracing for inference, and its errors run to pages."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    except Error:
        raise
    except Exception as error:
        raise BadInputError(f"{activity}: {_describe(error)}") from error
    finally:
        logger.setLevel(level)


def _capture_mode(step: Step, names: DynamicAxes, mode: str) -> Capture:
    trains = mode == "training"
    gradients = Gradients()
    modes = keeping_attributes(step.module) if trains else evaluating(step.module, step.state)
    with modes, torch.set_grad_enabled(trains):
        with _explaining(f"the module or its loss fails on example_inputs in {mode}"):
            expected = observe(step, gradients, backward=trains)
        with _explaining(f"PyTorch cannot export the module for {mode}"):
            axes = {name: set(each) for name, each in names.items()}
            captured = capture(step, gradients, axes, for_training=trains)
            check(step, captured, expected, backward=trains)
            lower_bounds_by_trial(step, captured, backward=trains)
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
    names = names_of_axes(step, dynamic_axes)
    # Without gradients, PyTorch's transformers would run fused operators that have no translation.
    no_fast_path = mock.patch("torch.backends.mha.get_fastpath_enabled", lambda: False)
    with no_fast_path, torch.random.fork_rng(devices=[]):
        captures = {mode: _capture_mode(step, names, mode) for mode in ("training", "evaluation")}
        with _explaining("the module fails in evaluation after a step"):
            check_after_training(step, captures["evaluation"])
    sizes = Sizes(step, names, list(captures.values()))
    record = step.state.record() | sizes.record()
    onnx_file.write(step, captures, sizes.shapes(dynamic_axes), record, path)
