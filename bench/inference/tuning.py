"""Races the cost model's blockings against those that `--autotune` finds."""

import statistics
import sys
from pathlib import Path

from bench.harness import contenders, ingot
from bench.harness.report import Report, spread, table
from bench.models import zoo

# Enough to time every kernel.
_BUDGET = "10m"
_WARMUP, _RUNS = 2, 5


def run(*, thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    rows, races = [], []
    usual, tuned = scratch / "usual.ingot", scratch / "tuned.ingot"
    for model in zoo.MODELS:
        export = zoo.fetch(model, "torchscript")
        print(f"Tuning {model}", file=sys.stderr)
        ingot.call("compile", export.path, "-o", usual)
        ingot.call("compile", export.path, "-o", tuned, "--autotune", "--autotune-budget", _BUDGET)
        for threads in thread_counts:
            turns = [contenders.ingot_turn(each, export.inputs, threads) for each in (usual, tuned)]
            times = contenders.alternate(turns, rounds, _WARMUP, _RUNS)
            ratios = contenders.ratios(*times)
            medians = [f"{statistics.median(each):.1f} ms" for each in times]
            rows.append([model, str(threads), *medians, spread(ratios)])
            races.append({"model": model, "threads": threads, "ratios": ratios})
    text = table(["model", "threads", "default", "tuned", "default / tuned"], rows)
    return Report(text=f"{text}\n\nRatios: the median (least-most).", data={"races": races})
