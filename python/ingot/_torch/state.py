"""A module's parameters and buffers, each under one name however many it has."""

import collections
import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from .._errors import BadInputError

# Not their subclasses, which may be frozen.
_CONTAINERS = (dict, collections.OrderedDict, collections.defaultdict, list, set)


class State:
    """The first name of a tied tensor is its own, and the others are its aliases."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self.aliases: dict[str, list[str]] = {}
        names: dict[int, str] = {}
        for name, tensor in (
            *module.named_parameters(remove_duplicate=False),
            *module.named_buffers(remove_duplicate=False),
        ):
            if torch.nn.parameter.is_lazy(tensor):
                raise BadInputError(f"'{name}' is not initialised yet; call the module once first")
            own = names.setdefault(id(tensor), name)
            if own == name:
                self.tensors[name] = tensor
            else:
                self.aliases.setdefault(own, []).append(name)
        self.parameters = [name for name, _ in module.named_parameters()]
        self.trained = [name for name in self.parameters if self.tensors[name].requires_grad]
        self._saved = set(module.state_dict(keep_vars=True))
        self._averages = [
            names[id(buffer)]
            for part in module.modules()
            if isinstance(part, torch.nn.modules.batchnorm._BatchNorm)
            for buffer in part.buffers(recurse=False)
        ]

    def check_distinct(self) -> None:
        """An optimiser would move two tensors that share their memory by both gradients."""
        owners: dict[int, str] = {}
        for name, tensor in self.tensors.items():
            other = owners.setdefault(tensor.data_ptr(), name)
            if other != name and tensor.numel() > 0 and {name, other} & set(self.trained):
                raise BadInputError(
                    f"'{other}' and '{name}' are two tensors that share their memory; tie them by "
                    "giving both modules one Parameter"
                )

    def record(self) -> dict[str, Any]:
        """Its part of the metadata that docs/training-models.md describes."""
        return {
            "version": 1,
            "state": [name for name in self.tensors if name in self._saved],
            "parameters": self.parameters,
            "trained": self.trained,
            "averages": self._averages,
            "aliases": {
                own: [name for name in names if name in self._saved]
                for own, names in self.aliases.items()
            },
        }


@contextlib.contextmanager
def keeping_attributes(module: torch.nn.Module) -> Iterator[None]:
    """Undoes what is assigned or added to the module and its parts: modes, buffers and hooks."""
    containers: list[Any] = [
        each
        for part in module.modules()
        for each in (vars(part), *vars(part).values())
        if type(each) in _CONTAINERS
    ]
    before = [each.copy() for each in containers]
    trainable = [(each, each.requires_grad) for each in module.parameters()]
    try:
        yield
    finally:
        for container, contents in zip(containers, before, strict=True):
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(contents)
        for parameter, is_trainable in trainable:
            parameter.requires_grad = is_trainable


@contextlib.contextmanager
def keeping_values(state: State) -> Iterator[None]:
    """Undoes changes to the tensors, and to their gradients."""
    before = [(each, each.detach().clone(), each.grad) for each in state.tensors.values()]
    try:
        yield
    finally:
        for tensor, value, gradient in before:
            tensor.data.copy_(value)
            tensor.grad = gradient


@contextlib.contextmanager
def evaluating(module: torch.nn.Module, state: State) -> Iterator[None]:
    """Calls `eval()`, and afterwards undoes all that it did, such as merging an adapter."""
    has_own_switch = any(
        part.training
        and (type(part).train, type(part).eval) != (torch.nn.Module.train, torch.nn.Module.eval)
        for part in module.modules()
    )
    # A copy of the weights takes as much memory as they do.
    values = keeping_values(state) if has_own_switch else contextlib.nullcontext()
    with keeping_attributes(module), values:
        module.eval()
        yield
