"""How far each runtime's int4 strays from the float model's distribution, on real text."""

import argparse
import inspect
import pydoc_data.topics
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

from bench.generation import contender, models
from bench.generation.contender import GENAI, INGOT, LLAMA_CPP, Contender
from bench.harness.report import Report, table
from bench.models import published_files

_TOKENS = 1024  # Of each text.

Floats = npt.NDArray[np.float32]


@dataclass(frozen=True)
class _Passage:
    tokens: list[int]
    expected: Floats  # The float model's log-probabilities, after each token.


@dataclass(frozen=True)
class _Score:
    runtime: str
    settings: str
    bits_per_weight: float
    divergences: dict[str, float]  # The mean for each text.
    same_top_token: float

    @property
    def divergence(self) -> float:
        return float(np.mean(list(self.divergences.values())))


def _texts() -> dict[str, str]:
    """From Python's own installation."""
    return {
        "manual": pydoc_data.topics.topics["execmodel"],
        "licence": Path(sysconfig.get_path("stdlib"), "LICENSE.txt").read_text(),
        "code": inspect.getsource(argparse.HelpFormatter),
    }


def _log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(1, keepdims=True)))


def _passages() -> dict[str, _Passage]:
    import torch
    import transformers

    checkpoint = models.checkpoint(models.TRAINED)
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    passages = {}
    for name, text in _texts().items():
        tokens = tokenizer.encode(text, max_length=_TOKENS, truncation=True)
        with torch.no_grad():
            logits = model(torch.tensor([tokens]), use_cache=False).logits[0]
        passages[name] = _Passage(tokens, _log_softmax(logits.numpy()))
    return passages


def _lineup(runtimes: list[str], scratch: Path) -> Iterator[Contender]:
    if INGOT in runtimes:
        for cache in ("f32", "f16", "int8"):
            yield contender.compile_ingot(models.TRAINED, cache, scratch / "model.ingot")
    if LLAMA_CPP in runtimes:
        yield contender.llama_cpp(models.TRAINED, "f16", flash_attention=True)
        yield contender.llama_cpp(models.TRAINED, "f32", flash_attention=False)
    if GENAI in runtimes:
        # The same weights as in the race, with logits for every token.
        yield Contender(GENAI, published_files.fetch(models.TRAINED, "int4").parent, "f32")


def _score(entrant: Contender, passages: dict[str, _Passage], threads: int, file: Path) -> _Score:
    print(f"Scoring {entrant.runtime}, {entrant.summary}", file=sys.stderr)
    divergences, agreements = {}, []
    with entrant.start(threads=threads, sequences=1, tokens=_TOKENS + 1) as process:
        for name, passage in passages.items():
            process.request("save_logits", tokens=passage.tokens, path=str(file))
            expected, actual = passage.expected, _log_softmax(np.load(file))
            divergences[name] = float((np.exp(expected) * (expected - actual)).sum(1).mean())
            agreements.append(np.mean(expected.argmax(1) == actual.argmax(1)))
    bits = 8 * entrant.weight_bytes / models.shape(models.TRAINED).parameters
    return _Score(entrant.runtime, entrant.summary, bits, divergences, float(np.mean(agreements)))


def _row(score: _Score) -> list[str]:
    divergences = [f"{each:.4f}" for each in (*score.divergences.values(), score.divergence)]
    bits, same = f"{score.bits_per_weight:.2f}", f"{score.same_top_token:.1%}"
    return [score.runtime, score.settings, bits, *divergences, same]


def run(*, runtimes: list[str], threads: int, scratch: Path) -> Report:
    passages, file = _passages(), scratch / "logits.npy"
    scores = [_score(each, passages, threads, file) for each in _lineup(runtimes, scratch)]
    header = ["runtime", "settings", "bits per weight", *passages, "mean", "same top token"]
    legend = (
        f"The KL divergence from the float model, in nats a token, for {models.TRAINED} "
        f"on {sum(len(passage.tokens) for passage in passages.values()):,} tokens. Lower is better."
    )
    text = f"{legend}\n\n{table(header, [_row(score) for score in scores])}"
    return Report(text, {"quality": [asdict(score) for score in scores]})
