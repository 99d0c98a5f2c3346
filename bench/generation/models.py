"""The Llamas that are measured, in the form that each runtime takes. Missing ones are made."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from bench.generation import decoders
from bench.models import published_files

TRAINED = "smollm2-360m"
NAMES = (TRAINED, decoders.LARGE)


def peers_python() -> str:
    """That of the environment which has llama.cpp and GenAI."""
    return str(Path(os.environ["GENERATORS"], "bin", "python"))


def checkpoint(name: str) -> Path:
    if name == decoders.LARGE:
        return decoders.fetch("checkpoint", [name])[0]
    return published_files.checkpoint(name)


def optimum(name: str) -> Path:
    """In f32."""
    if name == decoders.LARGE:
        return decoders.fetch("optimum", [name])[0]
    return published_files.fetch(name, "f32").parent


def gguf(name: str) -> Path:
    path = decoders.FOLDER / name / "q4_0" / "model.gguf"
    if not path.exists():
        with published_files.drafting(path.parent) as draft:
            command = [peers_python(), "-m", "bench.generation.write_gguf", str(checkpoint(name))]
            subprocess.run([*command, str(draft / path.name)], stdout=sys.stderr, check=True)
    return path


def genai(name: str) -> Path:
    """In int4, with int8 activations, and with logits for a prompt's last token alone."""
    folder = decoders.FOLDER / name / "genai"
    if not folder.exists():
        options = ("accuracy_level=4", "prune_lm_head=true", "op_types_to_quantize=MatMul/Gather")
        with published_files.drafting(folder) as draft:
            published_files.build_int4(checkpoint(name), draft, *options)
    return folder


@dataclass(frozen=True)
class Shape:
    """Counts of numbers."""

    layers: int  # In the matrices of all layers.
    head: int
    embeddings: int  # 0, if they are the head's.
    cache_per_token: int
    vocabulary: int

    @property
    def parameters(self) -> int:
        return self.layers + self.head + self.embeddings


def shape(name: str) -> Shape:
    config = json.loads((checkpoint(name) / "config.json").read_text())
    width, depth = config["hidden_size"], config["num_hidden_layers"]
    keys = width // config["num_attention_heads"] * config["num_key_value_heads"]
    head = width * config["vocab_size"]
    return Shape(
        layers=depth * width * (2 * width + 2 * keys + 3 * config["intermediate_size"]),
        head=head,
        embeddings=0 if config["tie_word_embeddings"] else head,
        cache_per_token=depth * 2 * keys,
        vocabulary=config["vocab_size"],
    )
