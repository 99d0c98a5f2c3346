"""Training in the caller's own loop."""

from __future__ import annotations

import math
from typing import NamedTuple

from . import _native
from ._model import Model
from ._types import Inputs, Outputs, PathLike, encode_path


class Metrics(NamedTuple):
    samples: int
    loss: float
    """The mean over the terms that count."""
    accuracy: float | None
    """A fraction. Only the built-in losses of classifiers have one."""


def _metrics(samples: int, loss: float, accuracy: float) -> Metrics:
    return Metrics(samples, loss, None if math.isnan(accuracy) else accuracy)


class Trainer:
    """A copy of the weights of a model that was compiled with a loss, and its optimiser's state.

    A batch is the model's inputs and "label", with the samples along axis 0.
    """

    def __init__(
        self,
        model: Model,
        *,
        threads: int | None = None,
        seed: int = 0,
        ignored_label: int | None = None,
        **settings: float,
    ) -> None:
        """`seed` decides dropout and other random operators, and `settings` are as for `set`."""
        self._native = _native.Trainer(
            model._native, model._threads if threads is None else threads
        )
        self._native.set_seed(seed)
        if ignored_label is not None:
            self._native.set_ignored_label(ignored_label)
        self.set(**settings)

    def set(self, **settings: float) -> None:
        """Changes learning_rate, momentum, weight_decay, beta1, beta2, epsilon or clip_norm.

        `separate_batches=True` has the effect of `--separate-batches` on `accumulate`.
        """
        for name, value in settings.items():
            self._native.set(name, float(value) if isinstance(value, bool) else value)

    @property
    def steps(self) -> int:
        """How many are done, a restored checkpoint's included."""
        return self._native.steps()

    def accumulate(self, batch: Inputs) -> None:
        """Makes the batch part of the next step."""
        self._native.accumulate(batch)

    def step(self, batch: Inputs) -> Metrics:
        """Updates the weights by the mean loss over this batch and those accumulated.

        A step that fails is undone, and the batches that it had accumulated are dropped.
        """
        return _metrics(*self._native.step(batch))

    def evaluate(self, batch: Inputs) -> Metrics:
        return _metrics(*self._native.evaluate(batch))

    def predict(self, inputs: Inputs) -> Outputs:
        """As `Model.run`, with the present weights."""
        return self._native.predict(inputs)

    def save_weights(self, path: PathLike) -> None:
        """`path` ends in .safetensors for the weights, or in .onnx for the trained model."""
        self._native.save_weights(encode_path(path))

    def save_checkpoint(self, directory: PathLike, *, keep: int = 3) -> None:
        """Adds a checkpoint to the directory, in which `keep` remain up to this step.

        It replaces one of the same step. A directory with a later step, or with the checkpoints of
        another model or of a run from other starting weights, is refused.
        """
        self._native.save_checkpoint(encode_path(directory), keep)

    def restore(self, path: PathLike) -> None:
        """Goes on from a checkpoint, or from the newest in a directory.

        It takes the weights, the optimiser's state, the step and the seed. The settings stay.
        """
        self._native.restore(encode_path(path))
