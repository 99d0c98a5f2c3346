"""Trains a module with PyTorch and with Ingot, and compares the two."""

from collections.abc import Callable
from dataclasses import dataclass, field

import ingot
import numpy as np
import safetensors.torch
import torch
from torch import nn
from torch.nn import functional

STEPS, TOLERANCE = 5, 1e-4
# The example has another size than any batch, and the batches differ too.
EXAMPLE, BATCHES = 2, (6, 6, 5, 6, 3)


def first(output):
    if isinstance(output, torch.Tensor):
        return output
    return next(iter(output.values())) if hasattr(output, "values") else output[0]


def _next_token(output, batch):
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    return functional.cross_entropy(first(output)[:, :-1].flatten(0, 1), labels[:, 1:].flatten())


BUILT_IN = {
    "softmax-cross-entropy": lambda y, batch: functional.cross_entropy(first(y), batch["label"]),
    "mse": lambda y, batch: functional.mse_loss(first(y), batch["label"]),
    "binary-cross-entropy": lambda y, batch: functional.binary_cross_entropy_with_logits(
        first(y), batch["label"]
    ),
    "next-token": _next_token,
    "output:loss": lambda y, batch: y["loss"],
}


@dataclass
class Case:
    module: nn.Module
    batch: Callable[[int], dict]
    loss: object = "softmax-cross-entropy"
    options: dict = field(default_factory=dict)
    rate: float = 0.05

    def compile(self, path):
        example = self.batch(EXAMPLE)
        if isinstance(self.loss, str):
            example.pop("label", None)
        options = {"optimizer": "momentum"} | self.options
        return ingot.compile(self.module, path, example_inputs=example, loss=self.loss, **options)

    def evaluate(self, batch):
        """The module's first output, and the loss."""
        output = self.module(**{name: x for name, x in batch.items() if name != "label"})
        if isinstance(self.loss, str):
            return first(output), BUILT_IN[self.loss](output, batch)
        return first(output), self.loss(output, batch["label"])


def assert_close(actual, expected, what, tolerance=TOLERANCE):
    expected = torch.as_tensor(expected).detach().double().numpy()
    scale = max(np.abs(expected).max(initial=0), 1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, err_msg=what)


def follow(case, folder, steps=STEPS):
    """Returns the bundle."""
    module = case.module
    start = {name: value.clone() for name, value in module.state_dict().items()}
    modes = [part.training for part in module.modules()]
    hooks = [len(part._forward_hooks) for part in module.modules()]
    bundle = case.compile(folder / "model.ingot")
    assert [part.training for part in module.modules()] == modes
    assert [len(part._forward_hooks) for part in module.modules()] == hooks
    assert all(torch.equal(value, start[name]) for name, value in module.state_dict().items())

    settings = {"momentum": 0.9, "weight_decay": 0.01}
    trainer = ingot.Trainer(ingot.load(bundle), learning_rate=case.rate, threads=1, **settings)
    optimizer = torch.optim.SGD(module.parameters(), case.rate, **settings)
    for step, size in enumerate(BATCHES[:steps], 1):
        batch = case.batch(size)
        optimizer.zero_grad()
        _, loss = case.evaluate(batch)
        loss.backward()
        optimizer.step()
        assert_close(trainer.step(batch).loss, loss, f"the loss of step {step}")

    trainer.save_weights(folder / "trained.safetensors")
    ours, theirs = safetensors.torch.load_file(folder / "trained.safetensors"), module.state_dict()
    assert ours.keys() == theirs.keys()
    for name, value in theirs.items():
        assert_close(ours[name], value, name)
        # A weight that has not moved at all could be within the tolerance.
        moved = (value.double() - start[name]).norm()
        assert (ours[name].double() - value).norm() <= 0.02 * moved + 1e-6 * (moved > 0), name

    module.eval()
    batch = case.batch(4)
    with torch.no_grad():
        output, loss = case.evaluate(batch)
    assert_close(trainer.evaluate(batch).loss, loss, "the loss in evaluation")
    inputs = {name: x for name, x in batch.items() if name != "label"}
    assert_close(next(iter(trainer.predict(inputs).values())), output, "the prediction")
    module.load_state_dict(ours, strict=True)
    return bundle
