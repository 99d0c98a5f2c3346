"""Models in the forms in which they are deployed: trained, in narrow types, with dynamic axes."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import onnx

from bench.harness import oracle
from bench.models import published_files, published_inputs, quantizer, zoo

FOLDER = zoo.FOLDER / "deployed"

_CLASSIFIERS = ("resnet18", "resnet50", "mobilenetv2", "efficientnet", "vit")
_SEGMENTER = "deeplabv3"
_SIDE = 224
_CALIBRATION_IMAGES = 8


@dataclass(frozen=True)
class Case:
    model: str
    # An int8 case has a file of its own. A bf16 case has the f32 file, which a runtime narrows.
    precision: str
    # The batch, and then the model's other dynamic axes: tokens, samples, or height and width.
    sizes: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"{self.model}-{self.precision}-{'x'.join(map(str, self.sizes))}"

    @property
    def float_type(self) -> str:
        return "bf16" if self.precision == "bf16" else "f32"

    @property
    def trained(self) -> bool:
        return self.model != _SEGMENTER


def _by_name(*cases: Case) -> dict[str, Case]:
    return {case.name: case for case in cases}


CASES = _by_name(
    Case("resnet50", "int8", (1,)),
    Case("resnet50", "int8", (8,)),
    Case("mobilenetv2", "int8", (1,)),
    Case("minilm", "int8", (1, 12)),
    Case("bert", "int8", (1, 128)),
    Case("bert", "int8", (4, 512)),
    Case("minilm", "bf16", (1, 12)),
    Case("minilm", "bf16", (4, 512)),
    Case("bert", "bf16", (1, 128)),
    Case("resnet50", "bf16", (1,)),
    Case("mobilenetv2", "bf16", (8,)),
    Case("whisper", "f32", (1,)),
    Case(_SEGMENTER, "f32", (1, 384, 512)),
)
# Models that show whether speed carries over. Do not tune on them.
HELD_OUT = _by_name(
    Case("resnet18", "int8", (4,)),
    Case("roberta", "int8", (2, 64)),
    Case("efficientnet", "bf16", (1,)),
    Case("vit", "bf16", (1,)),
    Case("wav2vec2", "f32", (1, 64000)),
)


def _write_classifier(model: str, path: Path) -> None:
    """Optimum leaves every axis of an image open, but a classifier is deployed at one size."""
    network = onnx.load(published_files.fetch(model, "f32"))
    _, *axes = network.graph.input[0].type.tensor_type.shape.dim
    for axis, size in zip(axes, (3, _SIDE, _SIDE), strict=True):
        axis.dim_value = size
    onnx.save(network, path)


def _fetch_f32(model: str) -> Path:
    if model not in (*_CLASSIFIERS, _SEGMENTER):
        part = "encoder_model" if model == "whisper" else "model"
        return published_files.fetch(model, "f32", part)
    path = FOLDER / f"{model}.onnx"
    if not path.exists():
        draft = path.with_suffix(".partial.onnx")
        if model == _SEGMENTER:
            command = [sys.executable, "-m", "bench.models.segmentation", str(draft)]
            subprocess.run(command, stdout=sys.stderr, check=True)
        else:
            _write_classifier(model, draft)
        draft.replace(path)
    return path


def _fetch_model(case: Case) -> Path:
    original = _fetch_f32(case.model)
    if case.precision != "int8":
        return original
    images = published_inputs.picture(_SIDE, _SIDE, _CALIBRATION_IMAGES)
    calibration = [images] if case.model in _CLASSIFIERS else None
    return quantizer.fetch(original, FOLDER / f"{case.model}-int8.onnx", calibration)


def _inputs(case: Case) -> oracle.Arrays:
    if case.model in (*_CLASSIFIERS, _SEGMENTER):
        height, width = case.sizes[1:] or (_SIDE, _SIDE)
        return published_inputs.picture(height, width, case.sizes[0])
    if case.model == "whisper":
        return published_inputs.speech()
    if case.model == "wav2vec2":
        return published_inputs.waveform(*case.sizes)
    inputs = published_inputs.sentences(*case.sizes)
    if case.model == "roberta":
        del inputs["token_type_ids"]
    return inputs


def fetch(case: Case) -> tuple[Path, Path]:
    """The files of the model and of its inputs."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    inputs = FOLDER / f"{case.name}.inputs.npz"
    if not inputs.exists():
        oracle.save(inputs, _inputs(case))
    return _fetch_model(case), inputs
