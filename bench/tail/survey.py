"""Compiles each architecture with no flags, and holds it to ONNX Runtime's answers and speed."""

import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import ingot

from bench.harness import oracle
from bench.harness.report import Report, table
from bench.models import zoo
from bench.tail import export, forests, race
from bench.tail.architectures import ARCHITECTURES

MODELS = [*ARCHITECTURES, *forests.FORESTS]

_SIZES = "least", "usual", "large"
_MOST_COMPILE_SECONDS = 10
_LEAST_AGREEING_SHARE = 0.99
# Ingot is slower beyond the noise if it is so in every round, and by this much in the median.
_NOISE = 0.05


@dataclass(frozen=True)
class File:
    path: Path
    family: str
    samples: list[oracle.Arrays]  # One of each size.


@dataclass
class Result:
    model: str
    family: str
    compile_seconds: float = 0
    # By size, for those that ONNX Runtime runs.
    errors: dict[str, float] = field(default_factory=dict)
    timings: dict[str, race.Timing] = field(default_factory=dict)
    refusal: str = ""

    def agrees(self) -> bool:
        return not self.refusal and max(self.errors.values()) <= oracle.TOLERANCE

    def is_slower(self) -> bool:
        return any(max(t.ratios) < 1 and t.ratio < 1 - _NOISE for t in self.timings.values())

    def row(self) -> list[str]:
        def speed(size: str) -> str:
            timing = self.timings.get(size)
            return f"{timing.ingot_ms:.3g} ms, {timing.ratio:.2f}" if timing else ""

        error = self.refusal or f"{max(self.errors.values()):.0e}"
        return [
            self.model,
            self.family,
            f"{self.compile_seconds:.1f} s",
            *map(speed, _SIZES),
            error,
        ]


def files_of(name: str) -> Iterator[File]:
    """Exports them if need be. A path does not exist if its exporter has failed."""
    if name in forests.FORESTS:
        yield File(forests.fetch(name), "trees", forests.samples(name))
        return
    if not all(export.is_tried(name, exporter) for exporter in zoo.EXPORTERS):
        print(f"Exporting {name}", file=sys.stderr)
        command = [sys.executable, "-m", "bench.tail.export", name]
        subprocess.run(command, capture_output=True, text=True, check=True)
    architecture = ARCHITECTURES[name]
    samples = [architecture.sample(number) for number in range(len(_SIZES))]
    for exporter in zoo.EXPORTERS:
        yield File(export.path_of(name, exporter), architecture.family, samples)


def measure(file: File, threads: int, rounds: int, scratch: Path) -> Result | None:
    """Nothing if ONNX Runtime runs the file at no size."""
    path, bundle = file.path, scratch / "model.ingot"
    samples = dict(zip(_SIZES, file.samples, strict=True))
    expected = race.onnxruntime_answers(path, samples)
    if not expected:
        return None
    result = Result(path.stem, file.family)
    try:
        result.compile_seconds = race.compile_cold(path, bundle)
        ours = race.ingot_loader(bundle, threads)()
        theirs = race.onnxruntime_loader(path, threads)()
        for size, answer in expected.items():
            result.errors[size] = race.error(ours(samples[size]), answer)
            result.timings[size] = race.race(ours, theirs, samples[size], rounds)
    except subprocess.CalledProcessError as failure:
        result.refusal = failure.stderr.splitlines()[-1]
    except ingot.Error as refusal:
        result.refusal = str(refusal)
    return result


def _summary(results: list[Result], absent: list[str], threads: int) -> tuple[str, bool]:
    wrong = [result.model for result in results if not result.agrees()]
    slower = [result.model for result in results if result.is_slower()]
    late = [r.model for r in results if r.compile_seconds > _MOST_COMPILE_SECONDS]
    ratios = [timing.ratio for result in results for timing in result.timings.values()]
    architectures = {result.model.rsplit("-", 1)[0] for result in results}
    lines = [
        f"Threads: {threads}. Each size has Ingot's time, and ONNX Runtime's over that.",
        f"{len(results)} files of {len(architectures)} architectures. Ingot's speed is a median of"
        f" {statistics.median(ratios):.2f} times ONNX Runtime's, and at least {min(ratios):.2f}.",
        f"Refused or wrong: {', '.join(wrong) or 'none'}.",
        f"Slower beyond the noise: {', '.join(slower) or 'none'}.",
        f"Over {_MOST_COMPILE_SECONDS} s to compile: {', '.join(late) or 'none'}.",
        f"Not exported, or not run by ONNX Runtime: {', '.join(absent) or 'none'}.",
    ]
    agree = 1 - len(wrong) / len(results) >= _LEAST_AGREEING_SHARE
    return "\n".join(lines), agree and not slower and not late


def run(*, models: list[str], threads: int, rounds: int, scratch: Path) -> Report:
    results, absent = [], []
    for name in models:
        for file in files_of(name):
            result = measure(file, threads, rounds, scratch) if file.path.exists() else None
            if result is None:
                absent.append(file.path.stem)
            else:
                results.append(result)
                print(" | ".join(result.row()), file=sys.stderr)
    summary, passed = _summary(results, absent, threads)
    header = ["model", "family", "compile", *_SIZES, "error"]
    return Report(
        text=f"{table(header, [result.row() for result in results])}\n\n{summary}",
        data={"models": [asdict(result) for result in results], "absent": absent},
        passed=passed,
    )
