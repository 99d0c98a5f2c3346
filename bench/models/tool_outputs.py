"""Seeded networks, as each of ONNX Runtime's tools rewrites them with its default settings."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bench.harness.oracle import Arrays
from bench.models import zoo

FOLDER = zoo.FOLDER / "tool-outputs"

# Takes a model, the path to write to, and inputs to calibrate with.
Tool = Callable[[Path, Path, Arrays], object]


def _network(name: str) -> Any:
    import torch
    import torchvision
    import transformers

    class Tagger(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.table = torch.nn.Embedding(100, 32)
            self.lstm = torch.nn.LSTM(32, 48, 2, batch_first=True, bidirectional=True)
            self.head = torch.nn.Linear(96, 10)

        def forward(self, tokens: Any) -> Any:
            return self.head(self.lstm(self.table(tokens))[0]).softmax(-1)

    class Encoder(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}
            config = transformers.BertConfig(
                vocab_size=100, num_hidden_layers=2, initializer_range=0.1, **sizes
            )
            self.bert = transformers.BertModel(config)

        def forward(self, tokens: Any) -> Any:
            return self.bert(tokens).last_hidden_state

    def upsampler() -> Any:
        nn = torch.nn
        return nn.Sequential(
            *(nn.Conv2d(3, 24, 3), nn.LeakyReLU(), nn.AvgPool2d(2), nn.BatchNorm2d(24)),
            *(nn.Upsample(scale_factor=2), nn.Conv2d(24, 32, 1), nn.Sigmoid()),
            *(nn.Conv2d(32, 32, 3, groups=2), nn.Upsample(scale_factor=2, mode="bilinear")),
        )

    torch.manual_seed(0)
    makers = {"lstm": Tagger, "bert": Encoder, "upsampler": upsampler}
    network = makers[name]() if name in makers else torchvision.models.get_model(name)
    # The exporter shares equal biases, on which the quantizer fails.
    for weight in network.parameters():
        weight.data += torch.randn_like(weight) * 1e-3
    # A few batches give batch norm statistics under which the signal survives.
    for _ in range(30):
        network(torch.from_numpy(inputs(name, 4)["x"]))
    return network.eval()


NETWORKS = ("bert", "lstm", "upsampler", "resnet18", "mobilenet_v3_small", "squeezenet1_1")


def inputs(name: str, batch: int) -> Arrays:
    random = np.random.default_rng(batch)
    if name in ("bert", "lstm"):
        return {"x": random.integers(100, size=(batch, 5 + 6 * batch))}
    return {"x": random.standard_normal((batch, 3, 64, 64), np.float32)}


def _export(name: str, path: Path) -> None:
    import torch

    example = torch.from_numpy(inputs(name, 1)["x"])
    axes = {"x": {0: "batch", 1: "seq"} if example.ndim == 2 else {0: "batch"}}
    torch.onnx.export(
        _network(name), (example,), path, input_names=["x"], dynamic_axes=axes, dynamo=False
    )


def _session(source: Path, target: Path, _: Arrays) -> None:
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def _transformers(source: Path, target: Path, _: Arrays) -> None:
    from onnxruntime.transformers import optimizer

    optimizer.optimize_model(str(source)).save_model_to_file(str(target))


def _dynamic(source: Path, target: Path, _: Arrays) -> None:
    from onnxruntime import quantization

    quantization.quantize_dynamic(source, target)


def _static(source: Path, target: Path, example: Arrays, form: str) -> None:
    from onnxruntime import quantization

    class Reader:
        batches: Iterator[Arrays] = iter([example])

        def get_next(self) -> Arrays | None:
            return next(self.batches, None)

    quantization.quantize_static(source, target, Reader(), quantization.QuantFormat[form])


def _four_bits(source: Path, target: Path, _: Arrays) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(str(source))
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


def _bitsandbytes(source: Path, target: Path, _: Arrays, kind: int) -> None:
    import onnx
    from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer

    quantizer = MatMulBnb4Quantizer(onnx.load(source), kind, 64)
    quantizer.process()
    quantizer.model.save_model_to_file(str(target))


def _then_session(tool: Tool) -> Tool:
    def both(source: Path, target: Path, example: Arrays) -> None:
        tool(source, target.with_suffix(".first.onnx"), example)
        _session(target.with_suffix(".first.onnx"), target, example)

    return both


_QDQ = functools.partial(_static, form="QDQ")
TOOLS: dict[str, Tool] = {
    "session": _session,
    "transformers": _transformers,
    "nbits": _four_bits,
    "fp4": functools.partial(_bitsandbytes, kind=0),
    "nf4": functools.partial(_bitsandbytes, kind=1),
    "dynamic": _dynamic,
    "qdq": _QDQ,
    "qoperator": functools.partial(_static, form="QOperator"),
    "dynamic+session": _then_session(_dynamic),
    "qdq+session": _then_session(_QDQ),
}
# These round activations too, and not only weights.
ROUNDING_TOOLS = ("dynamic", "qdq", "qoperator", "dynamic+session", "qdq+session")


def fetch(name: str, tool: str = "") -> Path:
    """Without a tool, the network as PyTorch exports it."""
    path = FOLDER / (f"{name}-{tool}.onnx" if tool else f"{name}.onnx")
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        if tool:
            TOOLS[tool](fetch(name), path, inputs(name, 2))
        else:
            _export(name, path)
    return path
