"""Holds training to PyTorch's answers, and trains two classic networks from shards."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy

from bench.accuracy.check import Finding, conclude
from bench.harness import oracle
from bench.harness.report import Report
from bench.training import job, shards
from tests.support import classic_networks

# The side of a sample, and the learning rate of the optimizers that follow the gradient's size.
# At 1e-4, ResNet-18 magnifies rounding until PyTorch's two layouts end a tenth of the way apart.
FOLLOWED = {"mlp": (32, 0.1), "resnet18": (64, 1e-5), "gpt": (32, 0.01)}
CLASSIC = {"alexnet": "bvlc_alexnet", "inception": "inception_v1"}
_OPTIMIZERS = ("sgd", "momentum", "nesterov", "adamw")
_STEPS, _BATCH, _DECAY = 20, 8, 0.01


def _follow(name: str, optimizer_name: str, scratch: Path) -> Iterator[Finding]:
    from bench.training import networks

    side, rate = FOLLOWED[name]
    rate /= 100 if optimizer_name == "adamw" else 1
    task = networks.build(name, _STEPS * _BATCH, side)
    model, data, saved = (scratch / file for file in ("m.onnx", "data.npz", "w.safetensors"))
    task.export(model)
    oracle.save(data, {"x": task.inputs.numpy(), "label": task.labels.numpy()})
    flags = ("--data", data, "--no-shuffle", "--batch-size", _BATCH, "--save", saved)
    bundle = job.compile_classifier(model, optimizer_name)
    _, steps = job.train(bundle, *flags, "--lr", rate, "--weight-decay", _DECAY)

    def flat(weights: oracle.Arrays) -> oracle.Arrays:
        names = [key for key, _ in task.module.named_parameters()]
        return {"": np.concatenate([weights[key].ravel() for key in names])}

    def theirs() -> oracle.Arrays:
        return flat({key: value.numpy() for key, value in task.module.state_dict().items()})

    start = theirs()[""]
    optimizer = networks.optimizer(optimizer_name, task.module, rate, _DECAY)
    losses = [task.step(optimizer, slice(i * _BATCH, (i + 1) * _BATCH)) for i in range(_STEPS)]
    ours = flat(safetensors.numpy.load_file(saved))
    subject = f"{name}, {optimizer_name}"
    error = oracle.error({"": np.array([step["loss"] for step in steps])}, {"": np.array(losses)})
    yield Finding(subject, "losses", error, oracle.TOLERANCE)
    yield Finding(subject, "weights", oracle.error(ours, theirs()), oracle.TOLERANCE)
    # Weights that had not moved at all could pass the test above.
    missed = np.linalg.norm(ours[""] - theirs()[""]) / np.linalg.norm(theirs()[""] - start)
    yield Finding(subject, "distance / way travelled", float(missed), 0.1)


def _train_classic(name: str, scratch: Path) -> Iterator[Finding]:
    model, image = classic_networks.seeded(CLASSIC[name])
    onnx.save(model, scratch / "m.onnx")
    bundle = job.compile_classifier(scratch / "m.onnx", "momentum")
    _, steps = job.train(bundle, *shards.write(scratch, image), "--batch-size", 8, "--lr", 1e-4)
    unused = abs(shards.RECORDS - sum(step["samples"] for step in steps))
    yield Finding(name, f"records of {shards.SHARDS} shards unused", unused, 0)
    yield Finding(name, "last loss / first", steps[-1]["loss"] / steps[0]["loss"], 0.5)


def run(*, models: list[str], scratch: Path) -> Report:
    findings: list[Finding] = []
    for name in models:
        print(f"Training {name}", file=sys.stderr)
        if name in CLASSIC:
            findings += _train_classic(name, scratch)
        else:
            for optimizer in _OPTIMIZERS:
                findings += _follow(name, optimizer, scratch)
    return conclude(
        findings, "An error is the largest difference from PyTorch over the largest value."
    )
