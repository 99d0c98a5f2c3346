"""Times cold compiles of language models in int4, and measures the memory that they take."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from bench.harness import ingot
from bench.harness.report import Report, megabytes, table
from bench.models import int4_llama, published_files

MODELS: dict[str, Callable[[], Path]] = {
    "smollm2-360m": lambda: published_files.fetch("smollm2-360m", "int4"),
    "llama-7b": int4_llama.fetch,
}


def run(*, models: list[str], scratch: Path) -> Report:
    rows, findings = [], []
    bundle = scratch / "model.ingot"
    for name in models:
        model = MODELS[name]()
        print(f"Compiling {name}", file=sys.stderr)
        report, usage = ingot.watch("compile", model, "-o", bundle, "--no-cache")
        seconds = (f"{each:.1f} s" for each in (report["phases"]["kernels"], usage.seconds))
        sizes = map(megabytes, (usage.peak_bytes, bundle.stat().st_size))
        rows.append([name, *seconds, *sizes])
        findings.append({"model": name, "phases": report["phases"]} | asdict(usage))
        bundle.unlink()
    header = ["model", "kernel phase", "whole compile", "memory beyond mapped files", "bundle"]
    legend = (
        "No kernel comes from the cache. Memory is that of the compiler and its workers together."
        " The weights of llama-7b are seeded."
    )
    return Report(f"{table(header, rows)}\n\n{legend}", {"compiles": findings})
