"""Runs one model in Ingot and in ONNX Runtime, each through its Python API."""

import contextlib
import ctypes
import math
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ingot
import numpy as np
import onnxruntime

from bench.harness import contenders
from bench.harness import ingot as command
from bench.harness.oracle import Arrays

_TURN_SECONDS = 0.03

Run = Callable[[Arrays], list[Any]]
Loader = Callable[[], Run]


@dataclass(frozen=True)
class Timing:
    ingot_ms: float
    onnxruntime_ms: float
    # ONNX Runtime's time over Ingot's, in each round.
    ratios: list[float]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)


def compile_cold(model: Path, bundle: Path) -> float:
    """With no flags that affect the code, and an empty cache. Returns the seconds."""
    start = time.perf_counter()
    command.call("compile", model, "-o", bundle, "--no-cache")
    return time.perf_counter() - start


def ingot_loader(bundle: Path, threads: int) -> Loader:
    def load() -> Run:
        model = ingot.load(bundle, threads=threads)
        return lambda inputs: list(model.run(inputs).values())

    return load


def onnxruntime_loader(model: Path, threads: int) -> Loader:
    def load() -> Run:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        return lambda inputs: list(session.run(None, inputs))

    return load


def onnxruntime_answers(model: Path, samples: dict[str, Arrays]) -> dict[str, list[Any]]:
    """For the samples that it runs. On more than one thread, its scatters would lose updates."""
    answers = {}
    # Its exceptions have no base of their own.
    with contextlib.suppress(Exception):
        run = onnxruntime_loader(model, threads=1)()
        for name, inputs in samples.items():
            with contextlib.suppress(Exception):
                answers[name] = run(inputs)
    return answers


def error(actual: list[Any], expected: list[Any]) -> float:
    """The largest difference in any output, as a share of that output's largest value."""
    worst = 0.0
    for given, wanted in zip(actual, expected, strict=True):
        if given.shape != wanted.shape or given.dtype != wanted.dtype:
            return math.inf
        finite = np.isfinite(wanted)
        if not np.array_equal(given[~finite], wanted[~finite], equal_nan=True):
            return math.inf
        difference = np.abs(given[finite].astype("f8") - wanted[finite]).max(initial=0)
        if difference != 0:
            scale = np.abs(wanted[finite].astype("f8")).max()
            worst = max(worst, np.nan_to_num(difference / max(scale, 1e-30), nan=math.inf))
    return float(worst)


def peak_bytes(load: Loader, inputs: Arrays) -> int:
    """How far loading the model and running it once raises the resident memory."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = contenders.peak_bytes(os.getpid())
    load()(inputs)
    return contenders.peak_bytes(os.getpid()) - before


def _turn(run: Run, inputs: Arrays) -> contenders.Turn:
    def milliseconds() -> float:
        start = time.perf_counter()
        run(inputs)
        return 1000 * (time.perf_counter() - start)

    def turn(warmup: int, runs: int) -> float:
        # The other runtime's threads spin for a while after its turn.
        while _is_busy():
            pass
        times: list[float] = []
        while len(times) < warmup + runs or sum(times[warmup:]) < 1000 * _TURN_SECONDS:
            times.append(milliseconds())
        return statistics.median(times[warmup:])

    return turn


def _is_busy() -> bool:
    before = time.process_time()
    time.sleep(0.005)
    return time.process_time() - before > 0.002


def race(ours: Run, theirs: Run, inputs: Arrays, rounds: int) -> Timing:
    turns = [_turn(run, inputs) for run in (ours, theirs)]
    own, peer = contenders.alternate(turns, rounds, warmup=1, runs=1)
    return Timing(statistics.median(own), statistics.median(peer), contenders.ratios(peer, own))
