"""Shows that a change to the compiler leaves bundles as they were.

It compiles each case with this build and with another, and compares the bundles section by section.
The sections hold the machine code, the prepared weights and the recipes for those.
"""

import re
import struct
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.accuracy import published
from bench.harness import ingot
from bench.harness.report import Report, table
from bench.models import published_files, zoo

GROUPS = ("inference", "training", "ranks", "published")

_TARGETS = {"cpu": ("--target", "cpu"), "cuda": ("--target", "cuda:sm_90")}
_TRAINING = ("--loss", "softmax-cross-entropy", "--optimizer", "adamw")
_PARTS = ("model", "encoder_model", "decoder_model_merged")


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    flags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Compiled:
    sections: list[bytes]  # Their checksums.
    manifest: bytes


def _trainable(scratch: Path) -> Iterator[Case]:
    from bench.training import networks

    for name, size in (("resnet18", 64), ("gpt", 32)):
        path = scratch / f"{name}.onnx"
        if not path.exists():
            networks.build(name, 8, size).export(path)
        yield Case(f"{name}, training", path, _TRAINING)


def _published() -> Iterator[Case]:
    for model, variants in published.VARIANTS.items():
        for variant in variants:
            for part in _PARTS[1:] if model in ("t5", "whisper") else _PARTS[:1]:
                yield Case(f"{model} {variant} {part}", published_files.fetch(model, variant, part))


def _cases(group: str, scratch: Path) -> Iterator[Case]:
    if group == "published":
        yield from _published()
    elif group == "training":
        yield from _trainable(scratch)
    elif group == "inference":
        for model in zoo.MODELS:
            path = zoo.fetch(model, "dynamo").path
            yield from (Case(model, path), Case(f"{model}, f16", path, ("--precision", "f16")))
    else:
        inference = [
            Case(model, zoo.fetch(model, "dynamo").path) for model in ("resnet50", "minilm", "gpt2")
        ]
        for case in (*inference, *_trainable(scratch)):
            for mode in ("data", "auto"):
                flags = (*case.flags, "--devices", "4", "--parallel", mode)
                yield Case(f"{case.name}, 4 ranks, {mode}", case.model, flags)


def _compile(command: Path, case: Case, target: str, scratch: Path) -> Compiled:
    bundle = scratch / "model.ingot"
    words = [command, "compile", case.model, "-o", bundle, *_TARGETS[target], *case.flags]
    subprocess.run(list(map(str, words)), capture_output=True, text=True, check=True)
    # docs/bundle.md describes the header and the table of sections.
    with bundle.open("rb") as file:
        count, _, index = struct.unpack("<12xIQQ", file.read(32))
        file.seek(index)
        sections = [file.read(32)[16:] for _ in range(count)]
        return Compiled(sections, file.read())


def run(*, other: Path, groups: Sequence[str], pattern: str, scratch: Path) -> Report:
    rows = []
    for case in (case for group in groups for case in _cases(group, scratch)):
        for target in (name for name in _TARGETS if re.search(pattern, f"{case.name}, {name}")):
            before, after = (
                _compile(each, case, target, scratch) for each in (other, ingot.COMMAND)
            )
            changed = len(set(before.sections) ^ set(after.sections))
            rows.append(
                [
                    f"{case.name}, {target}",
                    f"{changed} differ" if changed else "same",
                    "same" if before.manifest == after.manifest else "differs",
                ]
            )
            print(" | ".join(rows[-1]), file=sys.stderr)
    header = ["case", "sections", "manifest"]
    data = {"cases": [dict(zip(header, row, strict=True)) for row in rows]}
    return Report(
        table(header, rows), data, bool(rows) and all(row[1:] == ["same"] * 2 for row in rows)
    )
