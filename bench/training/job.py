"""Runs `ingot train`, and reads its log."""

import json
from pathlib import Path
from typing import Any

from bench.harness import ingot


def compile_classifier(model: Path, optimizer: str, *flags: object, name: str = "") -> Path:
    bundle = model.with_name(f"{name or model.stem}.ingot")
    loss = ("--loss", "softmax-cross-entropy")
    ingot.call("compile", model, "-o", bundle, *loss, "--optimizer", optimizer, *flags)
    return bundle


def train(bundle: Path, *flags: object) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Returns the summary, and the line of each step."""
    log = bundle.with_suffix(".jsonl")
    summary = ingot.report("train", bundle, "--log", log, *flags)
    return summary, [json.loads(line) for line in log.read_text().splitlines()]
