"""Exports architectures into the cache: `python -m bench.tail.export NAME...`.

Where an exporter fails, a file with its error takes the model's place.
"""

import contextlib
import io
import sys
import warnings
from pathlib import Path

import torch
import torchvision

from bench.models import networks, zoo
from bench.tail.architectures import ARCHITECTURES, Architecture

FOLDER = zoo.FOLDER / "tail"


def path_of(name: str, exporter: str) -> Path:
    return FOLDER / f"{name}-{exporter}.onnx"


def is_tried(name: str, exporter: str) -> bool:
    path = path_of(name, exporter)
    return path.exists() or path.with_suffix(".failed").exists()


@torch.no_grad()
def _damp_residuals(module: torch.nn.Module) -> None:
    """A deep ResNet with random weights amplifies rounding errors, as a trained one does not."""
    for block in module.modules():
        if isinstance(block, torchvision.models.resnet.Bottleneck):
            block.bn3.weight *= 0.2


def _export(architecture: Architecture, exporter: str, path: Path) -> None:
    torch.manual_seed(0)
    module = architecture.build().eval()
    # An exporter takes a size of 1 for a constant.
    sizes = {name: max(usual, 2) for name, (_, usual, _) in architecture.sizes.items()}
    inputs = tuple(map(torch.from_numpy, architecture.sample_at(sizes).values()))
    networks.perturb_biases_and_norms(module)
    _damp_residuals(module)
    if len(inputs) == 1 and any(isinstance(m, torch.nn.BatchNorm2d) for m in module.modules()):
        networks.fit_batch_norms(module, inputs[0])
    axes = {
        name: {axis: size for axis, size in enumerate(given.shape) if isinstance(size, str)}
        for name, given in architecture.inputs.items()
    }
    options: dict[str, object]
    if exporter == "dynamo":
        shapes = tuple(axes.values())
        takes_list = hasattr(module, "inner")
        options = {"dynamo": True, "dynamic_shapes": (shapes,) if takes_list else shapes}
    else:
        options = {"dynamo": False, "dynamic_axes": axes}
    draft = path.with_suffix(".draft")
    with torch.no_grad():
        torch.onnx.export(
            module, inputs, draft, input_names=list(axes), external_data=False, **options
        )
    draft.replace(path)


def write(name: str, exporter: str) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = path_of(name, exporter)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            _export(ARCHITECTURES[name], exporter, path)
    except Exception as error:  # The exporters raise all kinds.
        path.with_suffix(".failed").write_text(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        for exporter in zoo.EXPORTERS:
            if not is_tried(name, exporter):
                write(name, exporter)
