"""The models that the benchmarks run, as files in a per-user cache. Missing ones are made."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub

MODELS = ("resnet50", "mobilenetv2", "minilm", "bert", "gpt2")
# Architectures that show whether speed carries over. Do not tune on them.
HELD_OUT = ("convnext", "efficientnet", "densenet", "vit", "swin", "llama")
EXPORTERS = ("torchscript", "dynamo")

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot" / "models"


@dataclass(frozen=True)
class Export:
    """One model, as one of PyTorch's exporters writes it."""

    model: str
    exporter: str

    @property
    def name(self) -> str:
        return f"{self.model}-{self.exporter}"

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.name}.onnx"

    @property
    def inputs(self) -> Path:
        return FOLDER / f"{self.model}.inputs.npz"


def fetch(model: str, exporter: str) -> Export:
    export = Export(model, exporter)
    if not (export.path.exists() and export.inputs.exists()):
        print(f"Exporting {export.path}", file=sys.stderr)
        # In a process of its own, so that PyTorch's threads and memory are gone before any timing.
        command = [sys.executable, "-m", "bench.models.export", model, exporter]
        subprocess.run(command, stdout=sys.stderr, check=True)
    return export


def fetch_published_minilm() -> Path:
    """The trained all-MiniLM-L6-v2 as its publisher exported it, with dynamic dimensions."""
    path = FOLDER / "minilm-published.onnx"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        download = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        shutil.copyfile(download, path.with_suffix(".partial")).replace(path)
    return path
