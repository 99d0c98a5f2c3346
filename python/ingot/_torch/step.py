"""A module and its loss as one function of tensors."""

import dataclasses
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from .._errors import BadInputError
from .._types import Inputs
from .state import State, keeping_attributes, keeping_values

LABEL = "label"
LOSS = "loss"
Tensors = dict[str, torch.Tensor]

# What a loss may call its parameters.
_NAMES_OF_OUTPUT = {"y_pred", "output", "outputs", "logits"}
_NAMES_OF_LABEL = {"y_true", LABEL, "labels", "target", "targets"}

# The losses whose label follows from the output.
_OF_CLASSES = (nn.CrossEntropyLoss, nn.NLLLoss, functional.cross_entropy, functional.nll_loss)
_OF_LIKE = (
    *(nn.MSELoss, nn.L1Loss, nn.SmoothL1Loss, nn.HuberLoss, nn.BCELoss, nn.BCEWithLogitsLoss),
    *(functional.mse_loss, functional.l1_loss, functional.smooth_l1_loss, functional.huber_loss),
    *(functional.binary_cross_entropy, functional.binary_cross_entropy_with_logits),
)


def _parameters(function: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(getattr(function, "forward", function)).parameters.values())


def takes_label_first(loss: Any) -> bool | None:
    """None if the names of its parameters do not tell."""
    try:
        names = [each.name for each in _parameters(loss)]
    except ValueError:
        return False
    if len(names) < 2 or names[0] in _NAMES_OF_OUTPUT or names[1] in _NAMES_OF_LABEL:
        return False
    return True if names[0] in _NAMES_OF_LABEL else None


def takes_by_position(module: nn.Module, names: Collection[str]) -> bool:
    """A single input may have any name. Several must have those of forward's arguments."""
    parameters = _parameters(module)
    declared = [each.name for each in parameters]
    if set(names) <= set(declared) or any(each.kind == each.VAR_KEYWORD for each in parameters):
        return False
    if len(names) == len(declared) == 1:
        return True
    raise BadInputError(
        f"example_inputs has {list(names)}, and the module's forward takes {declared}"
    )


def _leaves(value: Any, name: str) -> Iterator[tuple[str, torch.Tensor]]:
    """The tensors in what a module returns. Others, such as a cache, are left out."""
    if isinstance(value, torch.Tensor):
        yield name, value
        return
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif dataclasses.is_dataclass(value) and not isinstance(value, Mapping):
        value = vars(value)
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _leaves(each, str(key) if name == "output" else f"{name}.{key}")
    elif isinstance(value, Sequence) and not isinstance(value, str):
        for index, each in enumerate(value):
            yield from _leaves(each, f"{name}.{index}")


class Step:
    def __init__(
        self,
        module: nn.Module,
        examples: Inputs,
        loss: Callable[..., Any] | None,
        output_names: Sequence[str] | None,
    ) -> None:
        self.module = module
        self.state = State(module)
        self.state.check_distinct()
        self.has_loss = loss is not None
        self._loss = loss
        self._output_position = 1 if loss is not None and takes_label_first(loss) else 0
        self._output_names = output_names or ()
        # Tracing would take one tensor that is given twice for one input.
        self.examples = {name: torch.as_tensor(x).detach().clone() for name, x in examples.items()}
        self._loss_arguments = self._find_loss_arguments()
        declared = {each.name for each in _parameters(module)}
        self.inputs = [n for n in self.examples if n in declared or n not in self._loss_arguments]
        if LABEL not in {*declared, *self._loss_arguments} and LABEL in self.examples:
            del self.examples[LABEL]
            self.inputs.remove(LABEL)
        self._is_positional = takes_by_position(module, self.inputs)
        if clashes := self.examples.keys() & self.state.tensors.keys():
            raise BadInputError(f"{sorted(clashes)} name both an input and a weight of the module")
        if LABEL in self._loss_arguments and LABEL not in self.examples:
            self.examples[LABEL] = self._make_label()

    def parts(self) -> Iterator[tuple[str, nn.Module]]:
        """Those of the module and of the loss, with their names."""
        yield from self.module.named_modules()
        if isinstance(self._loss, nn.Module):
            yield from self._loss.named_modules(prefix=LOSS)

    def _find_loss_arguments(self) -> list[str]:
        """Besides the output, a loss takes the examples that it names, or else the label."""
        if self._loss is None:
            return []
        own = {id(tensor) for tensor in self.state.tensors.values()}
        for name, weight in getattr(self._loss, "named_parameters", tuple)():
            if weight.requires_grad and id(weight) not in own:
                raise BadInputError(
                    f"the loss has a parameter of its own, '{name}'; to train it, make the loss a "
                    "part of the module, and otherwise call requires_grad_(False) on it"
                )
        try:
            parameters = _parameters(self._loss)
        except ValueError:
            return [LABEL]
        del parameters[self._output_position : self._output_position + 1]
        names: list[str] = []
        for parameter in parameters:
            if parameter.name in self.examples:
                names.append(parameter.name)
            elif (
                parameter.default is not parameter.empty or parameter.kind == parameter.VAR_KEYWORD
            ):
                break
            elif LABEL not in names:
                names.append(LABEL)
            else:
                raise BadInputError(
                    f"the loss takes '{parameter.name}', which example_inputs lacks"
                )
        return names

    def _make_label(self) -> torch.Tensor:
        kinds = (self._loss, type(self._loss))
        takes_classes = any(kind in _OF_CLASSES for kind in kinds)
        if takes_classes or any(kind in _OF_LIKE for kind in kinds):
            with keeping_attributes(self.module), keeping_values(self.state), torch.no_grad():
                self.module.eval()
                output = self._call({name: x.clone() for name, x in self.examples.items()})
            if isinstance(output, torch.Tensor):
                return output.argmax(1) if takes_classes else torch.full_like(output, 0.25)
            raise BadInputError(
                f"the loss takes a tensor, and the module returns a {type(output).__name__}; "
                "name a built-in loss, or give a function that picks the tensor"
            )
        raise BadInputError(f"the loss takes a label, so example_inputs needs one, as '{LABEL}'")

    def _call(self, inputs: Tensors) -> Any:
        own = {name: inputs[name] for name in self.inputs}
        return self.module(*own.values()) if self._is_positional else self.module(**own)

    def run(self, inputs: Tensors) -> Tensors:
        """The module's outputs, and then the loss, with the tensors that it has at present."""
        output = self._call(inputs)
        leaves = list(_leaves(output, "output"))
        names = [*self._output_names, *(name for name, _ in leaves[len(self._output_names) :])]
        # An ONNX graph cannot have an input and an output of one name.
        taken = {*inputs, *self.state.tensors, *([LOSS] if self._loss is not None else [])}
        names = [f"output.{name}" if name in taken else name for name in names]
        outputs = dict(zip(names, (tensor for _, tensor in leaves), strict=False))
        if not outputs:
            raise BadInputError(f"the module returns no tensor, but a {type(output).__name__}")
        if self._loss is not None:
            arguments = [inputs[name] for name in self._loss_arguments]
            arguments.insert(self._output_position, output)
            outputs[LOSS] = self._loss(*arguments)
            if not isinstance(outputs[LOSS], torch.Tensor):
                kind = type(outputs[LOSS]).__name__
                raise BadInputError(f"the loss must return a tensor, and returns a {kind}")
        return outputs
