"""A Keras model on the PyTorch back end, as an ordinary module."""

import collections
from typing import Any
from unittest import mock

import keras
import torch

from .._errors import BadInputError


def mask_of(tensor: Any) -> Any:
    return getattr(tensor, "_keras_mask", None)


def _check_training(model: Any) -> None:
    for variable in model.trainable_variables:
        if variable.constraint is not None or variable.regularizer is not None:
            raise BadInputError(
                f"'{variable.path}' has a constraint or a regularizer, which Ingot cannot "
                "keep; for an L2 regularizer, use weight_decay and weight_decay_scale"
            )
    for name in ("train_step", "compute_loss") if isinstance(model, keras.Model) else ():
        if getattr(getattr(model, name), "__func__", None) is not getattr(keras.Model, name):
            raise BadInputError(
                f"the Keras model has a {name} of its own, which Ingot cannot keep; to train its "
                "layers by the loss that you give, wrap it in keras.Sequential"
            )
    for layer in model._flatten_layers():
        if layer.compute_dtype == "float16":
            raise BadInputError(
                f"'{layer.name}' computes in float16, for which Keras scales the loss, and Ingot "
                "cannot keep that; use mixed_bfloat16 or float32"
            )


def _check_for_built_in_loss(outputs: list[Any]) -> None:
    if len(outputs) > 1:
        raise BadInputError(
            "the Keras model has several outputs, and a built-in loss would train only one; give "
            "a function of the outputs and the label as loss="
        )
    if mask_of(outputs[0]) is not None:
        raise BadInputError(
            "the Keras model's output has a mask, which Keras applies to the loss and a built-in "
            "loss would not; give the Keras loss itself as loss="
        )


class KerasModule(torch.nn.Module):
    """Its parameters and buffers are the model's variables, named by their paths."""

    def __init__(self, model: Any, *, for_training: bool, has_loss: bool) -> None:
        super().__init__()
        self._is_for_built_in_loss = for_training and not has_loss
        if not model.built:
            raise BadInputError("the Keras model has no weights yet; call it once first")
        for layer in model._flatten_layers():
            if getattr(layer, "stateful", False):
                raise BadInputError(
                    f"'{layer.name}' is stateful, and Ingot cannot keep its state between calls; "
                    "use initial_state and return_state"
                )
        if for_training:
            _check_training(model)
        # In a list, it does not count as a part of this module.
        self._model = [model]
        self._names: dict[int, str] = {}
        weights = {id(variable): position for position, variable in enumerate(model.weights)}
        trained = {id(variable) for variable in model.trainable_variables}
        variables = (*model.trainable_variables, *model.non_trainable_variables)
        uses = collections.Counter(variable.path for variable in variables)
        for variable in variables:
            name, value = variable.path.replace(".", "_"), variable.value.detach().clone()
            # Nested models may repeat a path, which then names none of its variables.
            if uses[variable.path] > 1 or hasattr(self, name):
                name += f"_{weights.get(id(variable), len(weights) + len(self._names))}"
            self._names[id(variable)] = name
            if id(variable) in trained:
                self.register_parameter(name, torch.nn.Parameter(value))
            else:
                self.register_buffer(name, value, persistent=id(variable) in weights)
        self.train(for_training)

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
        if self._is_for_built_in_loss:
            _check_for_built_in_loss(keras.tree.flatten(outputs))
        for before, after in zip(others, updated, strict=True):
            if after is not before and self.training:
                before.copy_(after.detach())
        return outputs
