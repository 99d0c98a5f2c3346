"""A loss of Keras, as a function of the output and the label."""

from typing import Any
from unittest import mock

import keras
import torch
from keras.src.losses import LossFunctionWrapper

from .._errors import BadInputError


class KerasLoss:
    """It leaves out what the output's mask does, as `fit` would."""

    def __init__(self, loss: Any) -> None:
        self._loss = loss if isinstance(loss, keras.losses.Loss) else LossFunctionWrapper(loss)

    def __call__(self, output: Any, label: torch.Tensor) -> torch.Tensor:
        if not isinstance(output, torch.Tensor):
            raise BadInputError(
                "a Keras loss takes one output, and the model has several; give a function of "
                "the outputs and then the label"
            )
        # Keras's own reduction makes an int of each size, which would fix the batch.
        with mock.patch.object(self._loss, "reduction", None):
            terms: torch.Tensor = self._loss(label, output)
        mask = getattr(output, "_keras_mask", None)
        if self._loss.reduction in ("sum", "none", None):
            return terms.sum()
        if mask is None or terms.dim() == 0:
            return terms.mean()
        return terms.sum() / (mask.sum() * (terms.numel() // mask.numel()))
