"""Compiles full-size models for CUDA, and reads their kernels back with cuobjdump. Needs no GPU."""

import itertools
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.compiling.cubins import read_kernels
from bench.harness import ingot
from bench.harness.report import Report, table
from bench.models import zoo

ARCHITECTURES = ("sm_80", "sm_90")
PRECISIONS = ("f32", "f16")


@dataclass(frozen=True)
class Row:
    model: str
    architecture: str
    precision: str
    steps: int
    kernels: int
    kernels_read: int
    most_registers: int
    kernels_that_spill: int
    seconds: float

    @property
    def passed(self) -> bool:
        return self.kernels_read == self.kernels and self.kernels_that_spill == 0


def _check(export: zoo.Export, architecture: str, precision: str, scratch: Path) -> Row:
    print(f"Compiling {export.name} for {architecture} in {precision}", file=sys.stderr)
    bundle = scratch / "model.ingot"
    flags = ("--target", f"cuda:{architecture}", "--precision", precision, "--strict")
    report = ingot.report("compile", export.path, "-o", bundle, "--no-cache", *flags)
    kernels = read_kernels(bundle, scratch).values()
    return Row(
        export.name,
        architecture,
        precision,
        steps=report["kernels"],
        kernels=report["unique_kernels"],
        kernels_read=len(kernels),
        most_registers=max((kernel.registers for kernel in kernels), default=0),
        kernels_that_spill=sum(kernel.spilled_bytes > 0 for kernel in kernels),
        seconds=round(report["seconds"], 1),
    )


def run(*, models: list[str], exporters: list[str], scratch: Path) -> Report:
    exports = [zoo.fetch(model, exporter) for model in models for exporter in exporters]
    cases = itertools.product(exports, ARCHITECTURES, PRECISIONS)
    rows = [_check(*case, scratch) for case in cases]
    records = [asdict(row) for row in rows]
    header = [name.replace("_", " ") for name in records[0]]
    text = table(header, [[str(value) for value in record.values()] for record in records])
    return Report(text, {"compiles": records}, passed=all(row.passed for row in rows))
