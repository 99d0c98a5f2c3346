"""Races one step of decoding against ONNX Runtime's, and sets it against the memory's bandwidth."""

import statistics
import sys
from pathlib import Path

import numpy as np

from bench.harness import contenders, ingot, oracle
from bench.harness.report import Report, megabytes, spread, table
from bench.models import published_files

VARIANTS = ("f32", "int4")
_MODEL = "smollm2"
_SEEN = 127
_WARMUP, _RUNS = 5, 20


def _next_token(bundle: Path) -> oracle.Arrays:
    random = np.random.default_rng(0)
    known = {
        "input_ids": np.array([[1000]]),
        "attention_mask": np.ones((1, _SEEN + 1), np.int64),
        "position_ids": np.array([[_SEEN]]),
    }
    return {
        x["name"]: known[x["name"]]
        if x["name"] in known
        else random.normal(size=(1, x["shape"][1], _SEEN, x["shape"][3])).astype(np.float32)
        for x in ingot.report("inspect", bundle)["inputs"]
    }


def _limit(bundle: Path, inputs: Path, threads: int) -> tuple[float, float]:
    """The bytes that a step's kernels move, and the bandwidth for a block as large as the model."""
    flags = ("--inputs", inputs, "--threads", threads, "--runs", 1, "--kernels")
    profile = ingot.report("bench", bundle, *flags)
    moved = sum(kernel.get("bytes", 0) for kernel in profile["kernels"])
    return moved, profile["roofline"]["bandwidths"][-1]["gb_per_s"] * 1e9


def run(*, thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    rows, races = [], []
    bundle, inputs = scratch / "model.ingot", scratch / "inputs.npz"
    for variant in VARIANTS:
        model = published_files.fetch(_MODEL, variant)
        ingot.call("compile", model, "-o", bundle)
        oracle.save(inputs, _next_token(bundle))
        for threads in thread_counts:
            print(f"Timing {variant}, threads: {threads}", file=sys.stderr)
            with contenders.Peer(
                "bench.harness.peer", "onnxruntime", model, inputs, threads
            ) as peer:
                turns = [contenders.ingot_turn(bundle, inputs, threads), peer.turn]
                ours, theirs = contenders.alternate(turns, rounds, _WARMUP, _RUNS)
            size, bandwidth = _limit(bundle, inputs, threads)
            share = size / (statistics.median(ours) / 1000) / bandwidth
            times = [f"{statistics.median(each):.2f} ms" for each in (ours, theirs)]
            ratio = spread(contenders.ratios(theirs, ours))
            rows.append(
                [variant, str(threads), *times, ratio, megabytes(int(size)), f"{share:.0%}"]
            )
            races.append(
                {"variant": variant, "threads": threads, "ours": ours, "theirs": theirs}
                | {"bytes": size, "share_of_bandwidth": share}
            )
    header = ["weights", "threads", "ingot", "onnxruntime", "onnxruntime / ingot"]
    header += ["bytes moved", "share of bandwidth"]
    legend = f"SmolLM2-135M, for the token after {_SEEN}. Ratios: the median (least-most)."
    return Report(text=f"{table(header, rows)}\n\n{legend}", data={"races": races})
