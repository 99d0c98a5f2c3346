"""A runtime with a model and settings, and the process in which it runs."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.generation import models
from bench.harness import contenders, ingot

INGOT, LLAMA_CPP, GENAI = RUNTIMES = ("ingot", "llama.cpp", "genai")
_MODULES = {INGOT: "ingot_engine", LLAMA_CPP: "llama", GENAI: "genai"}


class Process(contenders.Peer):
    """runtimes/worker.py is its other end."""

    def python(self) -> str:
        return models.peers_python()

    def request(self, action: str, **arguments: object) -> Any:
        return json.loads(self.ask(json.dumps([action, arguments])))


@dataclass(frozen=True)
class Contender:
    runtime: str
    path: Path
    cache: str
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def weight_bytes(self) -> int:
        files = self.path.glob("model.onnx*") if self.path.is_dir() else [self.path]
        return sum(file.stat().st_size for file in files)

    @property
    def summary(self) -> str:
        flash = ", flash attention" if self.settings.get("flash_attention") else ""
        chunks = f", chunks of {self.settings['chunk']}" if "chunk" in self.settings else ""
        return f"{self.cache} cache{flash}{chunks}"

    def start(self, *, threads: int, sequences: int, tokens: int) -> Process:
        sizes = {"threads": threads, "sequences": sequences, "tokens": tokens}
        settings = json.dumps({"path": str(self.path)} | sizes | self.settings)
        return Process(f"bench.generation.runtimes.{_MODULES[self.runtime]}", settings)


def compile_ingot(model: str, cache: str, bundle: Path) -> Contender:
    flags = ("--quantize", "int4", "--kv-cache", cache)
    ingot.call("compile", models.optimum(model), *flags, "-o", bundle)
    return Contender(
        INGOT, bundle, cache, {"layout": ingot.report("inspect", bundle)["generation"]}
    )


def llama_cpp(model: str, cache: str, *, flash_attention: bool) -> Contender:
    settings = {"cache": cache, "flash_attention": flash_attention}
    return Contender(LLAMA_CPP, models.gguf(model), cache, settings)
