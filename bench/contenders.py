"""The runtimes in a race, behind one interface. Each runs in a process of its own."""

import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bench import ingot, zoo

# Takes the numbers of warm-up runs and of timed runs. Returns the median time in milliseconds.
Turn = Callable[[int, int], float]


def ingot_turn(bundle: Path, inputs: Path, threads: int) -> Turn:
    def turn(warmup: int, runs: int) -> float:
        counts = ("--threads", threads, "--warmup", warmup, "--runs", runs)
        return float(ingot.report("bench", bundle, "--inputs", inputs, *counts)["median_ms"])

    return turn


@contextmanager
def peer_turn(peer: str, export: zoo.Export, threads: int) -> Iterator[Turn]:
    """Loads the model once. The process is suspended between turns, or its threads would spin."""
    command = [sys.executable, "-m", "bench.peer", peer, export.path, export.inputs, threads]
    words = [str(word) for word in command]
    process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def await_answer() -> str:
        assert process.stdout is not None
        answer: str = process.stdout.readline()
        if not answer:
            raise subprocess.CalledProcessError(process.wait(), words)
        process.send_signal(signal.SIGSTOP)
        return answer

    def turn(warmup: int, runs: int) -> float:
        process.send_signal(signal.SIGCONT)
        print(warmup, runs, file=process.stdin, flush=True)
        return float(await_answer())

    with process:
        try:
            await_answer()
            yield turn
        finally:
            process.kill()
