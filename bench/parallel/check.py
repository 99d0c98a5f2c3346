"""Holds ResNet-18 and GPT-2 on several ranks to one device, and the planner to its targets."""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import safetensors.numpy

from bench.accuracy.check import Finding, conclude
from bench.harness import ingot, oracle
from bench.harness.report import Report
from bench.training import job

MODELS = ("resnet18", "gpt2")
RANKS = (2, 3, 4, 8)
_BATCH, _STEPS, _TOKENS, _SIDE = 4, 2, 16, 64
_GPT2_LAYERS, _GPT2_WIDTH = 12, 768


def _export(name: str, model: Path) -> oracle.Arrays:
    """Returns data to train on."""
    import torch
    import transformers

    from bench.models import networks
    from bench.training import networks as trained

    if name == "resnet18":
        task = trained.build(name, _STEPS * _BATCH, _SIDE)
        task.export(model)
        return {"x": task.inputs.numpy(), "label": task.labels.numpy()}
    torch.manual_seed(0)
    config = transformers.GPT2Config(use_cache=False)
    gpt2 = transformers.GPT2LMHeadModel(config)
    module = networks.Positional(gpt2, ["input_ids", "attention_mask"], ["logits"]).eval()
    tokens = torch.randint(config.vocab_size, (_STEPS * _BATCH, _TOKENS + 1))
    inputs = {"x": tokens[:, :-1], "mask": torch.ones_like(tokens[:, :-1])}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            model,
            input_names=list(inputs),
            dynamic_axes={name: {0: "batch", 1: "seq"} for name in inputs},
            do_constant_folding=False,
            dynamo=False,
        )
    return {name: tensor.numpy() for name, tensor in {**inputs, "label": tokens[:, 1:]}.items()}


def _modes(name: str, ranks: int) -> dict[str, tuple[object, ...]]:
    shards: tuple[str, ...]
    if name == "gpt2":
        shards = ("--shard", f"*/mlp/c_proj/Gemm=((1,{ranks}),({ranks},1))")
        # Eight ranks would have one and a half of the twelve heads each.
        shards += ("--shard", "*/attn/c_proj/Gemm=((1,12/ranks*64),(12/ranks*64,1))")
        sizes: tuple[str, ...] = ("--dim", f"seq=1..{_TOKENS}")
    else:
        shards, sizes = ("--shard", f"fc/*=((1,{ranks}),(1,{ranks}))"), ()
    auto = ("--parallel", "auto", "--dim", f"batch=1..{_BATCH}", *sizes)
    return {"data": (), "semi-auto": shards, "auto": auto}


def _results(model: Path, *flags: object) -> tuple[oracle.Arrays, np.ndarray, np.ndarray]:
    """The outputs, the losses and the trained weights."""
    bundle = job.compile_classifier(model, "sgd", "--train-as-exported", *flags)
    folder = model.parent
    ingot.call("run", bundle, "--inputs", folder / "inputs.npz", "-o", folder / "outputs.npz")
    data = ("--data", folder / "data.npz", "--batch-size", _BATCH, "--lr", 1e-3)
    _, steps = job.train(bundle, *data, "--save", folder / "weights.safetensors")
    saved = safetensors.numpy.load_file(folder / "weights.safetensors")
    weights = np.concatenate([saved[key].ravel() for key in sorted(saved)], dtype=np.float32)
    with np.load(folder / "outputs.npz") as outputs:
        return dict(outputs), np.array([step["loss"] for step in steps]), weights


def _compare(name: str, model: Path, counts: list[int]) -> Iterator[Finding]:
    outputs, losses, weights = _results(model)
    for ranks in counts:
        for mode, flags in _modes(name, ranks).items():
            subject = f"{name}, {ranks} ranks, {mode}"
            print(f"Training {subject}", file=sys.stderr)
            theirs = _results(model, "--devices", ranks, *flags)
            errors = {
                "outputs": oracle.error(theirs[0], outputs),
                "losses": oracle.error({"": theirs[1]}, {"": losses}),
                "weights": oracle.error({"": theirs[2]}, {"": weights}),
            }
            yield from (Finding(subject, *error, oracle.TOLERANCE) for error in errors.items())


def _plan(model: Path) -> Iterator[Finding]:
    bundle, tokens = model.with_suffix(".ingot"), 128
    auto = ("compile", model, "-o", bundle, "--parallel", "auto", "--dim", f"seq={tokens}")
    report = ingot.report(*auto, "--devices", 4, "--dim", "batch=1", "--device-memory", "400M")
    subject = "gpt2, auto on 4 devices of 400M"
    yield Finding(subject, "seconds to plan", report["phases"]["plan"], 10)
    moved = sum(each["sent_bytes"] for each in ingot.report("inspect", bundle)["collectives"])
    # Each rank of a ring sends 2 * 3/4 of what is reduced.
    megatron = 2 * _GPT2_LAYERS * 1.5 * tokens * _GPT2_WIDTH * 4
    yield Finding(subject, "bytes sent / two all-reduces a layer", moved / megatron, 1)

    loss = ("--loss", "softmax-cross-entropy", "--optimizer", "adamw")
    report = ingot.report(*auto, "--devices", 1024, *loss)
    yield Finding("gpt2, auto on 1024 devices", "seconds to plan", report["phases"]["plan"], 60)


def run(*, models: list[str], ranks: list[int], scratch: Path) -> Report:
    findings: list[Finding] = []
    model = scratch / "model.onnx"
    for name in models:
        data = _export(name, model)
        oracle.save(scratch / "data.npz", data)
        inputs = {key: value[:_BATCH] for key, value in data.items() if key != "label"}
        oracle.save(scratch / "inputs.npz", inputs)
        findings += _compare(name, model, ranks)
        findings += _plan(model) if name == "gpt2" else ()
    return conclude(
        findings, "An error is the largest difference from one device over the largest value."
    )
