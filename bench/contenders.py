"""The runtimes in a race, behind one interface. Each runs in a process of its own."""

import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from bench import ingot

# Takes the numbers of warm-up runs and of timed runs. Returns the median time in milliseconds.
Turn = Callable[[int, int], float]


def ingot_turn(bundle: Path, inputs: Path, threads: int) -> Turn:
    def turn(warmup: int, runs: int) -> float:
        counts = ("--threads", threads, "--warmup", warmup, "--runs", runs)
        return float(ingot.report("bench", bundle, "--inputs", inputs, *counts)["median_ms"])

    return turn


class Peer:
    """Runs `python -m MODULE ARGUMENTS`, which loads a model once and then calls `serve`.

    The process is suspended between turns, or its threads would spin.
    """

    def __init__(self, module: str, *arguments: object) -> None:
        self._words = [sys.executable, "-m", module, *map(str, arguments)]

    def __enter__(self) -> Self:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(self._words, stdin=pipe, stdout=pipe, text=True)
        self.greeting = self._await_answer()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def turn(self, warmup: int, runs: int) -> float:
        self._process.send_signal(signal.SIGCONT)
        print(warmup, runs, file=self._process.stdin, flush=True)
        return float(self._await_answer())

    def peak_bytes(self) -> int:
        return peak_bytes(self._process.pid)

    def _await_answer(self) -> str:
        assert self._process.stdout is not None
        answer: str = self._process.stdout.readline()
        if not answer:
            raise subprocess.CalledProcessError(self._process.wait(), self._words)
        self._process.send_signal(signal.SIGSTOP)
        return answer


def peak_bytes(process: int) -> int:
    """Of resident memory."""
    return 1024 * int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0])


def serve(run: Callable[[], object], greeting: object = "ready") -> None:
    """Answers each line "WARMUP RUNS" with the median time of the runs, in milliseconds."""

    def milliseconds() -> float:
        start = time.perf_counter()
        run()
        return 1000 * (time.perf_counter() - start)

    print(greeting, flush=True)
    for request in sys.stdin:
        warmup, runs = map(int, request.split())
        times = [milliseconds() for _ in range(warmup + runs)]
        print(statistics.median(times[warmup:]), flush=True)
