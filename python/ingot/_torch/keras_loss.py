"""A loss of Keras, as a function of the output and the label."""

import functools
from collections.abc import Callable
from typing import Any
from unittest import mock

import keras
import torch
from keras.src.losses import LossFunctionWrapper

from .._errors import BadInputError
from .keras_model import mask_of
from .step import takes_label_first


class _KerasLoss:
    """It leaves out what the output's mask and `ignore_class` do, as `fit` would."""

    def __init__(self, loss: Any) -> None:
        self._loss = loss if isinstance(loss, keras.losses.Loss) else LossFunctionWrapper(loss)

    def __call__(self, output: Any, label: torch.Tensor) -> torch.Tensor:
        if not isinstance(output, torch.Tensor):
            raise BadInputError(
                "a Keras loss takes one output, and the model has several; give a function of "
                "the outputs and then the label"
            )
        masks, call = [mask_of(output)], self._loss.call

        def noting_mask(y_true: torch.Tensor, y_pred: torch.Tensor) -> Any:
            result = call(y_true, y_pred)
            masks.append(mask_of(result))
            return result

        # Keras's own reduction makes an int of each size, which would fix the batch.
        with mock.patch.multiple(self._loss, reduction=None, call=noting_mask):
            terms: torch.Tensor = self._loss(label, output)
        masks = [each for each in masks if each is not None]
        if self._loss.reduction in ("sum", "none", None):
            return terms.sum()
        if not masks or terms.dim() == 0:
            return terms.mean()
        mask = functools.reduce(torch.logical_and, masks)
        return terms.sum() / (mask.sum() * (terms.numel() // mask.numel()))


def for_keras_model(loss: Callable[..., Any]) -> Callable[..., Any]:
    is_keras_order = takes_label_first(loss)
    if is_keras_order is None:
        raise BadInputError(
            "Keras gives a loss the label first, and PyTorch the output; name the loss's "
            "parameters (y_true, y_pred) or (output, label), to say which it takes"
        )
    return _KerasLoss(loss) if is_keras_order else loss
