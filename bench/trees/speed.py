"""Times a call from Python against ONNX Runtime's, and a compile with an empty cache."""

import contextlib
import statistics
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench.harness import contenders, ingot
from bench.harness.report import Report, spread, table
from bench.trees.exports import BOOSTED, Case, without_maps
from bench.trees.peer import RUNTIMES

# The numbers of warm-up calls and of timed ones, by the size of the batch.
_CALLS = {1: (200, 2000), 1000: (3, 15)}
_LEAST_GAIN_OF_BOOSTED = 2
_MOST_COMPILE_SECONDS = 10


def _race(model: Path, batch: Path, threads: int, rounds: int) -> dict[str, list[float]]:
    with contextlib.ExitStack() as stack:
        peers = [
            stack.enter_context(contenders.Peer("bench.trees.peer", runtime, model, batch, threads))
            for runtime in RUNTIMES
        ]
        calls = _CALLS[len(np.load(batch))]
        times = contenders.alternate([peer.turn for peer in peers], rounds, *calls)
    return dict(zip(RUNTIMES, times, strict=True))


def _measure(case: Case, thread_counts: list[int], rounds: int, scratch: Path) -> dict[str, Any]:
    model, rows = case.export()
    path, batch = scratch / "model.onnx", scratch / "rows.npy"
    onnx.save(without_maps(model), path)
    usage = ingot.measure("compile", path, "-o", path.with_suffix(".ingot"), "--no-cache")
    races = []
    for size in _CALLS:
        np.save(batch, rows[:size])
        for threads in thread_counts:
            times = _race(path, batch, threads, rounds)
            races.append({"rows": size, "threads": threads, "milliseconds": times})
    return {"compile_seconds": usage.seconds, "races": races}


def _gains(race: dict[str, Any], runtime: str) -> list[float]:
    return contenders.ratios(race["milliseconds"]["onnxruntime"], race["milliseconds"][runtime])


def _meets_targets(name: str, result: dict[str, Any]) -> bool:
    least = _LEAST_GAIN_OF_BOOSTED if name in BOOSTED else 1
    return result["compile_seconds"] < _MOST_COMPILE_SECONDS and all(
        statistics.median(_gains(race, "ingot")) >= least for race in result["races"]
    )


def run(cases: dict[str, Case], thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    results = {name: _measure(case, thread_counts, rounds, scratch) for name, case in cases.items()}
    header = ["Model", "Compile (s)", "Rows", "Threads", "ONNX Runtime (us)", "Ingot (us)"]
    lines = [
        [
            name,
            f"{result['compile_seconds']:.1f}",
            str(race["rows"]),
            str(race["threads"]),
            *(f"{1000 * statistics.median(race['milliseconds'][r]):.1f}" for r in RUNTIMES[:2]),
            *(spread(_gains(race, runtime)) for runtime in RUNTIMES[1:]),
        ]
        for name, result in results.items()
        for race in result["races"]
    ]
    missed = [name for name, result in results.items() if not _meets_targets(name, result)]
    text = table([*header, "Times as fast", "Through the adapter"], lines)
    text += "".join(f"\nBelow its target: {name}" for name in missed)
    return Report(text, {"speed": results}, passed=not missed)
