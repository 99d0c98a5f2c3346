"""Holds full-size models to Ingot's promises on answers and on memory."""

import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.harness import ingot, oracle
from bench.harness.report import Report, table
from bench.models import published_inputs, zoo

PUBLISHED = "minilm-published"

_MEGABYTE = 1e6
_OVERHEAD_BYTES = 30 * _MEGABYTE
_ARENA_SLACK = 1.2
_SENTENCE_SHAPES = ((1, 7), (3, 33), (8, 128))


@dataclass(frozen=True)
class Finding:
    subject: str
    measure: str
    value: float
    limit: float

    @property
    def passed(self) -> bool:
        return self.value <= self.limit


def _check_export(export: zoo.Export, scratch: Path) -> Iterator[Finding]:
    bundle, outputs = scratch / "model.ingot", scratch / "outputs.npz"
    ingot.call("compile", export.path, "-o", bundle)
    usage = ingot.measure("run", bundle, "--inputs", export.inputs, "-o", outputs)
    expected = oracle.evaluate(export.path, oracle.load(export.inputs))
    error = oracle.error(oracle.load(outputs), expected)
    yield Finding(export.name, "error", error, oracle.TOLERANCE)

    plan = ingot.report("inspect", bundle)
    budget = plan["weight_bytes_per_device"] + plan["arena_bytes"] + _OVERHEAD_BYTES
    yield Finding(export.name, "resident MB", usage.peak_bytes / _MEGABYTE, budget / _MEGABYTE)
    slack = plan["arena_bytes"] / plan["peak_live_bytes"]
    yield Finding(export.name, "arena / peak live", slack, _ARENA_SLACK)


def _check_published(scratch: Path) -> Iterator[Finding]:
    model = zoo.fetch_published_minilm()
    bundle, inputs, outputs = (scratch / name for name in ("model.ingot", "in.npz", "out.npz"))
    ingot.call("compile", model, "-o", bundle)
    for batch, tokens in _SENTENCE_SHAPES:
        batch_inputs = published_inputs.sentences(batch, tokens)
        oracle.save(inputs, batch_inputs)
        ingot.call("run", bundle, "--inputs", inputs, "-o", outputs)
        error = oracle.error(oracle.load(outputs), oracle.evaluate(model, batch_inputs))
        yield Finding(PUBLISHED, f"error at {batch}x{tokens}", error, oracle.TOLERANCE)


def run(*, models: list[str], exporters: list[str], scratch: Path) -> Report:
    findings: list[Finding] = []
    for model in models:
        print(f"Checking {model}", file=sys.stderr)
        if model == PUBLISHED:
            findings += _check_published(scratch)
        else:
            for exporter in exporters:
                findings += _check_export(zoo.fetch(model, exporter), scratch)
    legend = "An error is the largest difference from ONNX Runtime over the largest output."
    return conclude(findings, legend)


def conclude(findings: list[Finding], legend: str) -> Report:
    rows = [
        [f.subject, f.measure, f"{f.value:.4g}", f"{f.limit:.4g}", "ok" if f.passed else "FAILED"]
        for f in findings
    ]
    passed = all(finding.passed for finding in findings)
    return Report(
        text=f"{table(['model', 'measure', 'value', 'limit', 'result'], rows)}\n\n{legend}",
        data={"passed": passed, "findings": [asdict(finding) for finding in findings]},
        passed=passed,
    )
