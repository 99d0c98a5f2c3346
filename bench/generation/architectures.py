"""Checks that greedy generation in f32 gives transformers' tokens, for many architectures."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import ingot
import numpy as np

from bench.generation import decoders
from bench.harness import ingot as command
from bench.harness.report import Report, table
from bench.models import published_files

_TRAINED = ("distilgpt2", "smollm2")
NAMES = (*decoders.ARCHITECTURES, *_TRAINED)

_BAD_INPUT = 2  # The exit status of a refusal.
_NEW_TOKENS = 24
# From one token to beyond a sliding window, a block of the KV cache, and LongRoPE's short range.
_LENGTHS = (1, 5, 33, 50, 70, 150)
_PROSE = (
    "The lighthouse keeper climbed the stairs every evening, lit the lamp and wrote down the "
    "weather. One night in March a small boat came out of the fog, with nobody at the oars. "
)

Tokens = list[list[int]]


@dataclass(frozen=True)
class _Outcome:
    verdict: str
    passed: bool = True


def _folders(names: list[str]) -> dict[str, dict[str, Path]]:
    """For each model, what each exporter wrote."""
    folders: dict[str, dict[str, Path]] = {name: {} for name in names}
    for exporter in ("optimum", "builder"):
        seeded = [x for x in names if x not in _TRAINED and exporter in decoders.exporters(x)]
        for name, folder in zip(seeded, decoders.fetch(exporter, seeded), strict=True):
            folders[name][exporter] = folder
    for name in set(names) & set(_TRAINED):
        folders[name]["optimum"] = published_files.fetch(name, "f32").parent
    return folders


def _reference(name: str) -> tuple[Tokens, Tokens]:
    """The prompts, and transformers' tokens after each."""
    import torch
    import transformers

    if name in _TRAINED:
        checkpoint = published_files.checkpoint(name)
        text = transformers.AutoTokenizer.from_pretrained(checkpoint).encode(_PROSE * 8)
    else:
        checkpoint = decoders.fetch("checkpoint", [name])[0]
        text = np.random.default_rng(0).integers(3, 500, 2 * max(_LENGTHS)).tolist()
    prompts = [text[start : start + length] for start, length in enumerate(_LENGTHS)]
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    model.generation_config = transformers.GenerationConfig(max_new_tokens=_NEW_TOKENS)
    expected = [model.generate(torch.tensor([x]))[0, len(x) :].tolist() for x in prompts]
    return prompts, expected


def _generate(bundle: Path, batches: list[Tokens]) -> Tokens:
    with ingot.Generator(bundle) as generator:
        return [
            list(result.tokens)
            for batch in batches
            for result in generator.generate(
                batch, max_tokens=_NEW_TOKENS, temperature=0, ignore_eos=True
            )
        ]


def _difference(bundle: Path, prompts: Tokens, expected: Tokens) -> str:
    for how, batches in {"alone": [[x] for x in prompts], "in a batch": [prompts]}.items():
        actual = _generate(bundle, batches)
        for prompt, ours, theirs in zip(prompts, actual, expected, strict=True):
            if ours != theirs:
                place = np.flatnonzero(np.not_equal(ours, theirs))[0]
                return f"DIFFERS {how}, at token {place} after a prompt of {len(prompt)}"
    return ""


def _check(folder: Path, bundle: Path, prompts: Tokens, expected: Tokens) -> _Outcome:
    try:
        command.call("compile", folder, "-o", bundle)
    except subprocess.CalledProcessError as failure:
        if failure.returncode != _BAD_INPUT:
            raise
        message = failure.stderr.rpartition("error: ")[2].removeprefix(f"{folder}: ")
        return _Outcome(f"refused: {' '.join(message.split())}")
    context = command.report("inspect", bundle)["generation"]["context"]
    fitting = sum(len(prompt) + _NEW_TOKENS <= context for prompt in prompts)
    if difference := _difference(bundle, prompts[:fitting], expected[:fitting]):
        return _Outcome(difference, passed=False)
    return _Outcome("equal" if fitting == len(prompts) else f"equal, in a context of {context}")


def run(*, names: list[str], scratch: Path) -> Report:
    rows, passed = [], True
    for name, folders in _folders(names).items():
        print(f"Checking {name}", file=sys.stderr)
        reference = _reference(name)
        for exporter, folder in folders.items():
            outcome = _check(folder, scratch / "model.ingot", *reference)
            rows.append([name, exporter, outcome.verdict])
            passed &= outcome.passed
    header = ["model", "exporter", "greedy tokens"]
    data = {"architectures": [dict(zip(header, row, strict=True)) for row in rows]}
    return Report(table(header, rows), data, passed)
