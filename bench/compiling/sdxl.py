"""Compiles a sampler step with the full-size SDXL UNet: 2.6 billion weights, 10 GB in f32."""

import sys
from pathlib import Path

import numpy as np

from bench.harness import ingot
from bench.harness.report import Report, megabytes, table
from bench.models import zoo

_MODEL = zoo.FOLDER / "sdxl-step.onnx"


def _export() -> None:
    """Traces the model with no weights. Each is then a stretch of one file of seeded numbers."""
    import onnx_ir
    import torch

    from examples.diffusion import SDXL, SamplerStep

    with torch.device("meta"):
        step = SamplerStep(SDXL)
        model = step.export(optimize=False).model
    sizes = {name: weight.numel() for name, weight in step.named_parameters()}
    numbers = np.random.default_rng(0).standard_normal(max(sizes.values()) + len(sizes), np.float32)
    data = _MODEL.with_suffix(".data")
    data.parent.mkdir(parents=True, exist_ok=True)
    (numbers * 0.01).tofile(data)
    for start, (name, size) in enumerate(sizes.items()):
        weight = model.graph.initializers[name]
        weight.const_value = onnx_ir.ExternalTensor(
            data.name, 4 * start, 4 * size, weight.dtype, shape=weight.shape, name=name
        )
    onnx_ir.save(model, _MODEL)


def run(scratch: Path) -> Report:
    if not _MODEL.exists():
        print(f"Exporting {_MODEL}", file=sys.stderr)
        _export()
    bundle = scratch / "sdxl.ingot"
    data, usage = ingot.watch("compile", _MODEL, "-o", bundle, "--no-cache", "--strict")
    data |= {"peak_bytes": usage.peak_bytes, "bundle_bytes": bundle.stat().st_size}
    row = [
        f"{data['kernels']} ({data['unique_kernels']} unique)",
        f"{data['phases']['kernels']:.1f} s",
        f"{data['seconds']:.1f} s",
        megabytes(usage.peak_bytes),
        megabytes(data["bundle_bytes"]),
    ]
    header = ["kernels", "kernel phase", "whole compile", "memory beyond mapped files", "bundle"]
    return Report(table(header, [row]), data)
