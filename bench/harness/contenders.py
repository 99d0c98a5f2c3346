"""The runtimes in a race, behind one interface. Each runs in a process of its own."""

import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, Self

from bench.harness import ingot

# Takes the numbers of warm-up runs and of timed runs. Returns the median time in milliseconds.
Turn = Callable[[int, int], float]


def ingot_turn(bundle: Path, inputs: Path, threads: int) -> Turn:
    def turn(warmup: int, runs: int) -> float:
        counts = ("--threads", threads, "--warmup", warmup, "--runs", runs)
        return float(ingot.report("bench", bundle, "--inputs", inputs, *counts)["median_ms"])

    return turn


def alternate(turns: list[Turn], rounds: int, warmup: int, runs: int) -> list[list[float]]:
    """For each contender, the time of its turn in each round."""
    times: list[list[float]] = [[] for _ in turns]
    lineup = list(zip(turns, times, strict=True))
    for _ in range(rounds):
        for turn, record in lineup:
            record.append(turn(warmup, runs))
        # No one is always first, and a steady drift cancels out.
        lineup.reverse()
    return times


def ratios(above: list[float], below: list[float]) -> list[float]:
    """Of two contenders' times, round by round."""
    return [a / b for a, b in zip(above, below, strict=True)]


class Peer:
    """Runs `python -m MODULE ARGUMENTS`, which loads a model once and then calls `serve`.

    The process is suspended between turns, or its threads would spin.
    """

    # Variables beyond this process's own.
    environment: ClassVar[dict[str, str]] = {}

    def __init__(self, module: str, *arguments: object) -> None:
        self._words = [self.python(), "-m", module, *map(str, arguments)]

    def python(self) -> str:
        return sys.executable

    def __enter__(self) -> Self:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            self._words, stdin=pipe, stdout=pipe, text=True, env=os.environ | self.environment
        )
        self.greeting = self._await_answer()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def turn(self, warmup: int, runs: int) -> float:
        return float(self.ask(f"{warmup} {runs}"))

    def ask(self, line: str) -> str:
        self._process.send_signal(signal.SIGCONT)
        print(line, file=self._process.stdin, flush=True)
        return self._await_answer()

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
