"""Compiles full-size models for CUDA, and reads their kernels back with cuobjdump. Needs no GPU."""

import itertools
import mmap
import os
import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.harness import ingot
from bench.harness.report import Report, table
from bench.models import zoo

ARCHITECTURES = ("sm_80", "sm_90")
PRECISIONS = ("f32", "f16")

_CUDA_MACHINE = 190
# Of an ELF header: the machine, where its two tables start, and the size and number of entries.
_ELF_HEADER = struct.Struct("<18xH12xQQ6xHHHH")


@dataclass(frozen=True)
class Resources:
    """What one kernel takes. Spills go to the stack, so a kernel with none has not spilled."""

    registers: int
    stack_bytes: int


@dataclass(frozen=True)
class Row:
    model: str
    architecture: str
    precision: str
    steps: int
    kernels: int
    kernels_read: int
    most_registers: int
    kernels_with_stack: int
    seconds: float

    @property
    def passed(self) -> bool:
        return self.kernels_read == self.kernels and self.kernels_with_stack == 0


def _cubins(bundle: Path) -> Iterator[bytes]:
    with bundle.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = -1
        while (start := data.find(b"\x7fELF\x02\x01\x01", start + 1)) >= 0:
            machine, programs, sections, *sizes = _ELF_HEADER.unpack_from(data, start)
            if machine == _CUDA_MACHINE:
                size = max(programs + sizes[0] * sizes[1], sections + sizes[2] * sizes[3])
                yield data[start : start + size]


def read_kernels(bundle: Path, scratch: Path) -> Iterator[Resources]:
    cubin = scratch / "kernel.cubin"
    command = [f"{os.environ['CUDA_PREFIX']}/bin/cuobjdump", "-res-usage", str(cubin)]
    for contents in _cubins(bundle):
        cubin.write_bytes(contents)
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        for match in re.finditer(r"REG:(\d+) STACK:(\d+) SHARED:\d+ LOCAL:(\d+)", usage):
            yield Resources(int(match[1]), int(match[2]) + int(match[3]))


def _check(export: zoo.Export, architecture: str, precision: str, scratch: Path) -> Row:
    print(f"Compiling {export.name} for {architecture} in {precision}", file=sys.stderr)
    bundle = scratch / "model.ingot"
    flags = ("--target", f"cuda:{architecture}", "--precision", precision, "--strict")
    report = ingot.report("compile", export.path, "-o", bundle, "--no-cache", *flags)
    kernels = list(read_kernels(bundle, scratch))
    return Row(
        export.name,
        architecture,
        precision,
        steps=report["kernels"],
        kernels=report["unique_kernels"],
        kernels_read=len(kernels),
        most_registers=max((kernel.registers for kernel in kernels), default=0),
        kernels_with_stack=sum(kernel.stack_bytes > 0 for kernel in kernels),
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
