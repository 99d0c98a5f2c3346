"""Holds a trace to the module that it was made from, so that what it has lost is refused.

Both take two steps on the examples. Between those the weights move, since a weight that starts as
zeros would hide the gradients behind it.
"""

import copy
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .._errors import BadInputError
from .capture import Capture
from .gradients import Gradients
from .state import keeping_attributes, keeping_values
from .step import Step, Tensors

aten = torch.ops.aten
_STEPS = 2
# Large, so that a gradient which is clipped on its way back differs from one that is not.
_SEED_OF_BACKWARD = 1e3
# What a weight that starts as zeros is given, so that it shows in the outputs.
_SIZE_OF_GROWN_WEIGHT = 0.3
# A greater lower bound is the model's own, as that of a convolution's input is.
_MOST_BOUND_TRIED = 4


class _SameDraws(TorchDispatchMode):
    """Dropout keeps every element, and all other operators draw from one seed."""

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if torch.Tag.nondeterministic_seeded in function.tags:
            torch.default_generator.manual_seed(0)
        result = function(*args, **(kwargs or {}))
        if function.overloadpacket in (aten.bernoulli, aten.bernoulli_):
            result.fill_(1)
        elif function is aten.native_dropout.default and args[2] is not False and args[1] < 1:
            return args[0] / (1 - args[1]), result[1].fill_(True)
        return result


@dataclass
class Outcome:
    outputs: Tensors
    state: Tensors
    """What is not trained, after the step."""
    gradients: Tensors


def _take_steps(
    step: Step,
    weights: Tensors,
    forward: Callable[[Tensors], tuple[Tensors, Tensors]],
    *,
    backward: bool,
) -> list[Outcome]:
    """`forward` gives the outputs and the state that it leaves."""
    outcomes = []
    for _ in range(_STEPS if backward else 1):
        for weight in weights.values():
            weight.grad = None
        with _SameDraws():
            outputs, state = forward({name: x.clone() for name, x in step.examples.items()})
            varying = [each for each in outputs.values() if each.requires_grad and backward]
            seeds = [_SEED_OF_BACKWARD * torch.randn(each.shape).to(each) for each in varying]
            torch.autograd.backward(varying, seeds)
            gradients = {
                name: torch.zeros_like(each) if each.grad is None else each.grad.to_dense()
                for name, each in weights.items()
                if backward
            }
            others = {name: x.detach().clone() for name, x in state.items() if name not in weights}
            outputs = {name: each.detach().clone() for name, each in outputs.items()}
            outcomes.append(Outcome(outputs, others, gradients))
            for weight in weights.values():
                size = weight.detach().abs().mean() + 0.01
                weight.data.add_(0.05 * size * torch.randn(weight.shape).to(weight))
    return outcomes


def _host_generators() -> tuple[Any, ...]:
    return random.getstate(), repr(np.random.get_state(legacy=False)["state"])


def _numbers_of(step: Step) -> dict[str, float]:
    return {
        f"{path}.{name}".lstrip("."): value
        for path, part in step.parts()
        for name, value in vars(part).items()
        if type(value) in (int, float) and not math.isnan(value)
    }


def _state_of(step: Step) -> Tensors:
    return dict((*step.module.named_parameters(), *step.module.named_buffers()))


def observe(step: Step, gradients: Gradients, *, backward: bool) -> list[Outcome]:
    """What the module itself does. It is left as it was."""
    numbers: dict[str, float] = {}

    def forward(inputs: Tensors) -> tuple[Tensors, Tensors]:
        before = _host_generators()
        outputs = step.run(inputs)
        # The first call may fill a cache. What the second changes is a counter.
        for name, value in _numbers_of(step).items():
            if numbers.setdefault(name, value) != value:
                raise BadInputError(
                    f"the Python number '{name}' changes in each call, and a graph would keep only "
                    "its first value; make it a buffer, or take it out of forward"
                )
        if _host_generators() != before:
            raise BadInputError(
                "the module draws from Python's or NumPy's random numbers, of which a graph would "
                "keep only the first; draw with PyTorch, and choose with torch.where"
            )
        gradients.observe(outputs.values())
        return outputs, _state_of(step)

    weights = {name: step.state.tensors[name] for name in step.state.trained}
    with keeping_attributes(step.module), keeping_values(step.state):
        return _take_steps(step, weights, forward, backward=backward)


def _size(tensor: torch.Tensor) -> float:
    return float(tensor.double().nan_to_num(0, 0, 0).norm())


def _first_difference(expected: Tensors, actual: Tensors, *, one_scale: bool = False) -> str | None:
    """With `one_scale`, a tensor far below the largest may be only the rounding of a sum."""
    floor = 1e-4 * max(map(_size, expected.values()), default=0) if one_scale else 1e-6
    for name, value in expected.items():
        other = actual.get(name)
        if other is None or other.shape != value.shape:
            return name
        rounding = 8 * torch.finfo(value.dtype).eps if value.is_floating_point() else 0
        if _size(other.double() - value.double()) > max(0.01, rounding) * _size(value) + floor:
            return name
    return None


def _check_precision(weights: Tensors) -> None:
    """In half precision, rounding alone can set a trace apart from its module."""
    for name, weight in weights.items():
        if weight.element_size() < torch.float32.itemsize:
            raise BadInputError(
                f"'{name}' is {weight.dtype}, in which small updates are lost; call "
                "module.float() first, and give precision='bf16' to compute in that"
            )


def check(step: Step, capture: Capture, expected: list[Outcome], *, backward: bool) -> None:
    changed = capture.decomposed.graph_signature.user_inputs_to_mutate.values()
    arguments = capture.decomposed.graph_signature.user_inputs[len(step.examples) :]
    for name, argument in zip(step.state.tensors, arguments, strict=True):
        if argument in changed and name in step.state.trained:
            raise BadInputError(
                f"the module's forward changes '{name}', which also requires a gradient, as an "
                "embedding with max_norm does; Ingot's step updates a weight only once"
            )
    state = {name: each.detach().clone() for name, each in step.state.tensors.items()}
    weights = {name: state[name].requires_grad_() for name in step.state.trained}

    def forward(inputs: Tensors) -> tuple[Tensors, Tensors]:
        results = capture.run([*inputs.values(), *state.values()])
        count = len(capture.output_names)
        after = dict(zip(state, results[count:], strict=True))
        state.update({name: each.detach() for name, each in after.items() if name not in weights})
        return dict(zip(capture.output_names, results, strict=False)), after

    actual = _take_steps(step, weights, forward, backward=backward)
    for number, (theirs, ours) in enumerate(zip(expected, actual, strict=True), 1):
        for what, differing in (
            ("the output", _first_difference(theirs.outputs, ours.outputs)),
            ("the new value of", _first_difference(theirs.state, ours.state)),
            (
                "the gradient of",
                _first_difference(theirs.gradients, ours.gradients, one_scale=True),
            ),
        ):
            if differing is not None:
                _check_precision(weights)
                raise BadInputError(
                    f"the exported graph is not the module: {what} '{differing}' differs in step "
                    f"{number}. A graph cannot keep a gradient hook, a backward that is neither "
                    "its forward's gradient nor a factor for each element, a weight that the loss "
                    "has saved aside, a buffer that checkpointing updates twice, or state outside "
                    "parameters and buffers"
                )


def check_after_training(step: Step, evaluation: Capture) -> None:
    """Holds the trace of evaluation to the module once a step in its present modes has changed it.

    Only then does it show whether evaluation reads more than the parameters and buffers.
    """
    weights = {name: step.state.tensors[name] for name in step.state.trained}
    with keeping_attributes(step.module), keeping_values(step.state), torch.enable_grad():
        for weight in weights.values():
            if not weight.any():
                weight.data.normal_(std=_SIZE_OF_GROWN_WEIGHT)
        _take_steps(step, weights, lambda inputs: (step.run(inputs), {}), backward=False)
        present = step.state.tensors | _state_of(step)
        state = [present[name].detach().clone() for name in step.state.tensors]
        step.module.eval()
        with _SameDraws(), torch.no_grad():
            expected = step.run({name: x.clone() for name, x in step.examples.items()})
            results = evaluation.run([*(x.clone() for x in step.examples.values()), *state])
        actual = dict(zip(evaluation.output_names, results, strict=False))
        if (differing := _first_difference(expected, actual)) is not None:
            _check_precision(weights)
            raise BadInputError(
                f"the exported graph is not the module: the output '{differing}' differs in "
                "evaluation after a step. A graph cannot keep an eval() that changes weights, as "
                "merging an adapter does, or a cache or a statistic that is no buffer"
            )


def _holds_at(step: Step, capture: Capture, symbol: Any, size: int, *, backward: bool) -> bool:
    smaller = copy.copy(step)
    smaller.examples = {
        name: x[tuple(slice(size if each == symbol else None) for each in capture.sizes[name])]
        for name, x in step.examples.items()
    }
    try:
        expected = observe(smaller, Gradients(), backward=backward)
        check(smaller, capture, expected, backward=backward)
    except Exception:  # The module's code may raise anything.
        return False
    return True


def lower_bounds_by_trial(step: Step, capture: Capture, *, backward: bool) -> None:
    """Admits the small sizes at which the trace still is the module.

    PyTorch takes the size of a slice to be at least 2. So a decoder that shifts its labels would
    refuse a target of two tokens.
    """
    of_inputs = {size for sizes in capture.sizes.values() for size in sizes}
    for symbol, (least, most) in capture.bounds.items():
        if symbol not in of_inputs or least > _MOST_BOUND_TRIED:
            continue
        for size in range(least - 1, 0, -1):
            if not _holds_at(step, capture, symbol, size, backward=backward):
                break
            capture.bounds[symbol] = size, most
