"""Trained models as their users get them.

A model whose ONNX files the hub serves is downloaded. The others are written from their trained
weights by the tools that write the published files: Optimum, ONNX Runtime's quantizer and its
model builder.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub

from bench.models import zoo

FOLDER = zoo.FOLDER / "published"

# Optimum needs older packages than the peers', so each tool has a folder that goes before theirs.
_TOOLS = {
    "builder": "onnxruntime-genai",
    "optimum": (
        "certifi charset_normalizer diffusers==0.35.* huggingface_hub<1 importlib_metadata optimum"
        " optimum-onnx requests timm tokenizers==0.22.* transformers==4.57.* urllib3 zipp"
    ),
}
_SOURCES = {
    "distilgpt2": ("distilbert/distilgpt2", "text-generation-with-past"),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past"),
    "t5": ("google-t5/t5-small", "text2text-generation-with-past"),
    "vit": ("google/vit-base-patch16-224", "image-classification"),
    "detr": ("facebook/detr-resnet-50", "object-detection"),
    "resnet18": ("timm/resnet18.a1_in1k", "image-classification"),
    "resnet50": ("timm/resnet50.a1_in1k", "image-classification"),
    "mobilenetv2": ("timm/mobilenetv2_100.ra_in1k", "image-classification"),
    "efficientnet": ("timm/efficientnet_b0.ra_in1k", "image-classification"),
    "bert": ("google-bert/bert-base-uncased", "feature-extraction"),
    "roberta": ("FacebookAI/roberta-base", "feature-extraction"),
    "wav2vec2": ("facebook/wav2vec2-base-960h", "automatic-speech-recognition"),
    "smollm2-360m": ("HuggingFaceTB/SmolLM2-360M-Instruct", "text-generation-with-past"),
}
_HUB = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/{part}{suffix}.onnx"),
    "whisper": ("Xenova/whisper-tiny", "onnx/{part}{suffix}.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}
# By name, since not every mirror of the hub lists a model's files.
_CHECKPOINT_FILES = (
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
)


def run_tool(tool: str, *arguments: object) -> None:
    packages = FOLDER / tool
    if not packages.exists():
        install = ["pip", "install", "--no-deps", "--target", str(packages), *_TOOLS[tool].split()]
        subprocess.run([sys.executable, "-m", *install], stdout=sys.stderr, check=True)
    environment = os.environ | {"PYTHONPATH": str(packages)}
    command = [sys.executable, "-m", *map(str, arguments)]
    subprocess.run(command, stdout=sys.stderr, env=environment, check=True)


@contextlib.contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """An empty folder that becomes `folder` once it is whole."""
    print(f"Writing {folder}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch) / "draft"
        draft.mkdir()
        yield draft
        draft.replace(folder)


def checkpoint(model: str) -> Path:
    """The folder of a language model's trained weights."""
    files = [huggingface_hub.hf_hub_download(_SOURCES[model][0], x) for x in _CHECKPOINT_FILES]
    return Path(files[0]).parent


def build_int4(source: Path, folder: Path, *options: str) -> None:
    """Runs ONNX Runtime's model builder on a checkpoint."""
    places = ("-i", source, "-o", folder, "-c", folder / "cache")
    flags = ("-p", "int4", "-e", "cpu", "--extra_options", "hf_token=false", *options)
    run_tool("builder", "onnxruntime_genai.models.builder", *places, *flags)


def _write(model: str, variant: str, folder: Path) -> None:
    source, task = _SOURCES[model]
    if variant == "f32":
        run_tool("optimum", "optimum.exporters.onnx", "-m", source, "--task", task, folder)
    elif variant == "int4":
        build_int4(checkpoint(model), folder)
    else:
        from onnxruntime.quantization import QuantType, quantize_dynamic

        for part in ("model", "encoder_model", "decoder_model_merged"):
            if (original := fetch(model, "f32", part)).exists():
                options = {"EnableSubgraph": True, "MatMulConstBOnly": True}
                path = folder / original.name
                quantize_dynamic(
                    original, path, weight_type=QuantType.QUInt8, extra_options=options
                )


def fetch(model: str, variant: str, part: str = "model") -> Path:
    """The variant is "f32", "int8" or "int4"."""
    if model in _HUB:
        repository, pattern = _HUB[model]
        name = pattern.format(part=part, suffix="" if variant == "f32" else "_quantized")
        return Path(huggingface_hub.hf_hub_download(repository, name))
    folder = FOLDER / (model if variant == "f32" else f"{model}-{variant}")
    if not folder.exists():
        with drafting(folder) as draft:
            _write(model, variant, draft)
    return folder / f"{part}.onnx"


def tokenizer(model: str) -> Path:
    return Path(huggingface_hub.hf_hub_download(_SOURCES[model][0], "tokenizer.json"))


def piper_settings() -> Path:
    repository, name = _HUB["piper"]
    return Path(huggingface_hub.hf_hub_download(repository, f"{name}.json"))
