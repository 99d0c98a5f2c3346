"""Writes one model of the zoo: `python -m bench.models.export MODEL EXPORTER`.

Some versions of the exporters write wrong graphs, so a file enters the cache only once ONNX Runtime
gets PyTorch's answer from it, on other inputs than those that were traced.
"""

import sys
import tempfile
from pathlib import Path

import torch

from bench.harness import oracle
from bench.models import networks, zoo


def write(export: zoo.Export) -> None:
    network = networks.build(export.model)
    traced, sample = network.sample(), network.sample()
    with torch.no_grad():
        result = network.module(*sample.values())
    tensors = result if isinstance(result, tuple) else (result,)
    expected = {name: t.numpy() for name, t in zip(network.outputs, tensors, strict=True)}
    inputs = {name: tensor.numpy() for name, tensor in sample.items()}

    zoo.FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=zoo.FOLDER) as folder:
        draft = Path(folder) / export.path.name
        torch.onnx.export(
            network.module,
            tuple(traced.values()),
            draft,
            input_names=list(traced),
            output_names=network.outputs,
            dynamo=export.exporter == "dynamo",
            external_data=False,
            verbose=False,
        )
        error = oracle.error(oracle.evaluate(draft, inputs), expected)
        if error > oracle.TOLERANCE:
            sys.exit(f"{export.name}: the exported graph differs from PyTorch by {error:.1e}")
        oracle.save(export.inputs, inputs)
        draft.replace(export.path)
    print(f"{export.name}: within {error:.1e} of PyTorch")


if __name__ == "__main__":
    write(zoo.Export(*sys.argv[1:]))
