"""A Keras model on the PyTorch back end, as an ordinary module."""

from typing import Any
from unittest import mock

import keras
import torch

from .._errors import BadInputError


class KerasModule(torch.nn.Module):
    """Its parameters and buffers are the model's variables, named by their paths."""

    def __init__(self, model: Any, *, for_training: bool, has_loss: bool) -> None:
        super().__init__()
        self._loses_masks = for_training and not has_loss
        if not model.built:
            raise BadInputError("the Keras model has no weights yet; call it once first")
        # In a list, it does not count as a part of this module.
        self._model = [model]
        self._names: dict[int, str] = {}
        weights = {id(variable) for variable in model.weights}
        trained = {id(variable) for variable in model.trainable_variables}
        for variable in (*model.trainable_variables, *model.non_trainable_variables):
            name, value = variable.path.replace(".", "_"), variable.value.detach().clone()
            if hasattr(self, name):
                name += f"_{len(self._names)}"
            self._names[id(variable)] = name
            if id(variable) in trained:
                self.register_parameter(name, torch.nn.Parameter(value))
            else:
                self.register_buffer(name, value, persistent=id(variable) in weights)
        self.train(for_training)
        for variable in model.trainable_variables if for_training else ():
            if variable.constraint is not None or variable.regularizer is not None:
                raise BadInputError(
                    f"'{variable.path}' has a constraint or a regularizer, which Ingot cannot "
                    "keep; for an L2 regularizer, use weight_decay and weight_decay_scale"
                )

    def _values(self, variables: list[Any]) -> list[torch.Tensor]:
        return [getattr(self, self._names[id(variable)]) for variable in variables]

    def forward(self, **inputs: torch.Tensor) -> Any:
        (model,) = self._model
        arguments: Any = list(inputs.values())
        if isinstance(getattr(model, "_inputs_struct", None), dict):
            arguments = inputs
        elif len(inputs) == 1:
            (arguments,) = arguments
        elif names := [each.name for each in getattr(model, "inputs", None) or ()]:
            if sorted(names) != sorted(inputs):
                raise BadInputError(f"example_inputs must have the Keras model's names: {names}")
            arguments = [inputs[name] for name in names]
        others = self._values(model.non_trainable_variables)
        # A generator of its own for each layer could not be traced.
        with mock.patch("keras.src.backend.torch.random.torch_seed_generator", lambda _: None):
            outputs, updated, losses = model.stateless_call(
                self._values(model.trainable_variables),
                others,
                arguments,
                training=self.training,
                return_losses=True,
            )
        if losses and self.training:
            raise BadInputError(
                "the Keras model adds losses of its own, which Ingot cannot keep; return them as "
                "outputs, and add them in the loss"
            )
        masks = (getattr(each, "_keras_mask", None) for each in keras.tree.flatten(outputs))
        if self._loses_masks and any(mask is not None for mask in masks):
            raise BadInputError(
                "the Keras model's output has a mask, which Keras applies to the loss and a "
                "built-in loss would not; give the Keras loss itself as loss="
            )
        for before, after in zip(others, updated, strict=True):
            if after is not before and self.training:
                before.copy_(after.detach())
        return outputs
