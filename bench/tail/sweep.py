"""Times each operator beside ONNX Runtime's, at a usual size and at ten times that."""

import re
import statistics
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import onnx
from onnx.reference import ReferenceEvaluator

from bench.harness import oracle
from bench.harness.report import Report, megabytes, table
from bench.tail import operator_cases, race

_SCALES = 1, 10
_MOST_SLOWDOWN = 1.5
_MOST_COMPILE_SECONDS = 10
# Memory, with the inputs, is an outlier above so many times ONNX Runtime's, plus what threads and
# code may take.
_MOST_MEMORY_RATIO, _SPARE_BYTES = 3, 16e6


@dataclass(frozen=True)
class Result:
    case: str
    compile_seconds: float
    error: float
    timings: list[race.Timing]
    # At the larger size.
    ingot_bytes: int
    onnxruntime_bytes: int

    def faults(self) -> list[str]:
        checks = {
            "wrong": self.error > oracle.TOLERANCE,
            "slow": any(timing.ratio < 1 / _MOST_SLOWDOWN for timing in self.timings),
            "memory": self.ingot_bytes > _MOST_MEMORY_RATIO * self.onnxruntime_bytes + _SPARE_BYTES,
            "compile": self.compile_seconds > _MOST_COMPILE_SECONDS,
        }
        return [fault for fault, is_found in checks.items() if is_found]

    def row(self) -> list[str]:
        return [
            self.case,
            *(f"{t.ingot_ms:.3f} / {t.onnxruntime_ms:.3f} = {t.ratio:.2f}" for t in self.timings),
            f"{megabytes(self.ingot_bytes)} / {megabytes(self.onnxruntime_bytes)}",
            f"{self.compile_seconds:.1f} s",
            ", ".join(self.faults()),
        ]


def _error(name: str, path: Path, actual: list[Any], inputs: oracle.Arrays) -> float:
    # In f32, ONNX Runtime's long transforms are off by up to 1%.
    if name.startswith("DFT"):
        return race.error(actual, list(ReferenceEvaluator(str(path)).run(None, inputs)))
    expected = race.onnxruntime_answers(path, {"": inputs})[""]
    # A quantised value that is halfway between two steps may fall on either.
    step = 1 / 128 if expected[0].dtype.itemsize == 1 and "Linear" in name else 0
    return race.error(actual, expected) - step


def _measure(name: str, threads: int, rounds: int, scratch: Path) -> Result:
    path, bundle = scratch / "model.onnx", scratch / "model.ingot"
    onnx.save(operator_cases.build(name, 1)[0], path)
    seconds = race.compile_cold(path, bundle)
    loaders = race.ingot_loader(bundle, threads), race.onnxruntime_loader(path, threads)
    error, timings = 0.0, []
    for scale in _SCALES:
        inputs = operator_cases.build(name, scale)[1]
        if not name.startswith(operator_cases.RANDOM):
            error = max(error, _error(name, path, loaders[0]()(inputs), inputs))
        timings.append(race.race(loaders[0](), loaders[1](), inputs, rounds))
    given = sum(array.nbytes for array in inputs.values())
    ours, theirs = (given + race.peak_bytes(load, inputs) for load in loaders)
    return Result(name, seconds, error, timings, ours, theirs)


def run(*, pattern: str, threads: int, rounds: int, scratch: Path) -> Report:
    results = []
    for name in filter(re.compile(pattern).search, operator_cases.CASES):
        results.append(_measure(name, threads, rounds, scratch))
        print(" | ".join(results[-1].row()), file=sys.stderr)
    outliers = [result.case for result in results if result.faults()]
    ratios = [timing.ratio for result in results for timing in result.timings]
    header = ["case", "usual size", "tenfold", "memory", "compile", "outlier"]
    summary = (
        f"Threads: {threads}. Times are Ingot's / ONNX Runtime's, in milliseconds. Above 1, Ingot"
        f" is faster.\n{len(results)} cases, at a median of {statistics.median(ratios):.2f} and at"
        f" least {min(ratios):.2f}. Outliers: {'; '.join(outliers) or 'none'}."
    )
    return Report(
        text=f"{table(header, [result.row() for result in results])}\n\n{summary}",
        data={"cases": [asdict(result) for result in results], "outliers": outliers},
        passed=not outliers,
    )
