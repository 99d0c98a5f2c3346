"""Shows what long sequences cost: attention's time and memory, and a write to a KV cache."""

import statistics
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench.harness import contenders, ingot, oracle
from bench.harness.report import Report, join, megabytes, spread, table
from bench.inference import kv_cache
from bench.models import small_graph

_MASKS = ("full", "causal")
_HEADS, _HEAD_SIZE = 8, 64
_TIMED_TOKENS = 4096
_MEASURED_TOKENS = (2048, 8192, 32768)
_WARMUP, _RUNS = 1, 3


def _prepare(heads: int, tokens: int, scratch: Path) -> tuple[dict[str, Path], Path]:
    """A bundle of one Attention node for each mask, and the file of their inputs."""
    shape = (1, heads, tokens, _HEAD_SIZE)
    model, inputs, tensor = scratch / "model.onnx", scratch / "inputs.npz", f"float{list(shape)}"
    random = np.random.default_rng(0)
    oracle.save(inputs, {name: random.standard_normal(shape, np.float32) for name in "qkv"})
    bundles = {mask: scratch / f"{mask}.ingot" for mask in _MASKS}
    for mask, bundle in bundles.items():
        node = f"y = Attention <is_causal = {int(mask == 'causal')}> (q, k, v)"
        small_graph.write(model, f"{tensor} q, {tensor} k, {tensor} v", f"{tensor} y", node, {})
        ingot.call("compile", model, "-o", bundle)
    return bundles, inputs


def _race(
    bundles: dict[str, Path], inputs: Path, threads: int, rounds: int
) -> dict[str, list[list[float]]]:
    """By runtime and then by mask, the time of each round's turn."""
    turns = [contenders.ingot_turn(bundles[mask], inputs, threads) for mask in _MASKS]
    with ExitStack() as processes:
        for mask in _MASKS:
            peer = contenders.Peer("bench.inference.attention_peer", inputs, threads, mask)
            turns.append(processes.enter_context(peer).turn)
        times = contenders.alternate(turns, rounds, _WARMUP, _RUNS)
    return {"ingot": times[: len(_MASKS)], "torch": times[len(_MASKS) :]}


def _run_time(thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    rows, races = [], []
    bundles, inputs = _prepare(_HEADS, _TIMED_TOKENS, scratch)
    for threads in thread_counts:
        print(f"Timing attention, threads: {threads}", file=sys.stderr)
        for runtime, (full, causal) in _race(bundles, inputs, threads, rounds).items():
            times = (f"{statistics.median(each):.1f} ms" for each in (full, causal))
            rows.append([runtime, str(threads), *times, spread(contenders.ratios(causal, full))])
            races.append({"runtime": runtime, "threads": threads, "full": full, "causal": causal})
    legend = (
        f"Attention in f32 over {_TIMED_TOKENS:,} tokens, with {_HEADS} heads of {_HEAD_SIZE}."
        " PyTorch runs scaled_dot_product_attention. Ratios: the median (least-most)."
    )
    header = ["runtime", "threads", *_MASKS, "causal / full"]
    return Report(f"{table(header, rows)}\n\n{legend}", {"races": races})


def _peak_bytes(tokens: int, scratch: Path) -> dict[str, int]:
    print(f"Measuring the memory of {tokens} tokens", file=sys.stderr)
    bundles, inputs = _prepare(1, tokens, scratch)
    files = ("--inputs", inputs, "-o", scratch / "outputs.npz")
    return {mask: ingot.measure("run", bundles[mask], *files).peak_bytes for mask in _MASKS}


def _run_memory(scratch: Path) -> Report:
    peaks = {tokens: _peak_bytes(tokens, scratch) for tokens in _MEASURED_TOKENS}
    rows = [[f"{tokens:,}", *map(megabytes, each.values())] for tokens, each in peaks.items()]
    legend = "The peak resident memory of `ingot run`, with one head."
    return Report(f"{table(['tokens', *_MASKS], rows)}\n\n{legend}", {"peak_bytes": peaks})


def run(*, thread_counts: list[int], rounds: int, scratch: Path) -> Report:
    return join(
        _run_time(thread_counts, rounds, scratch),
        _run_memory(scratch),
        kv_cache.run(rounds=rounds, scratch=scratch),
    )
