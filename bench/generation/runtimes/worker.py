"""What a runtime's process does: it loads one model, and answers requests in JSON, one a line.

    python -m bench.generation.runtimes.NAME SETTINGS

Nothing here loads more than NumPy, since the process's memory is measured.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

Logits = npt.NDArray[np.float32]


class Runtime(Protocol):
    """It is made from its model's path, `threads`, the number of `sequences`, the most `tokens`
    in one of them, and settings of its own. All tokens are chosen greedily."""

    def describe(self) -> str:
        """Its version, and how it was built."""

    def clear(self) -> None:
        """Forgets the sequences."""

    def read(self, prompts: list[list[int]]) -> None:
        """Starts a sequence with each prompt, and chooses its first token."""

    def decode(self, steps: int) -> None:
        """Adds so many tokens to each sequence."""

    def logits(self, tokens: list[int]) -> Logits:
        """After each of the tokens of one new sequence."""


def _time(runtime: Runtime, prompts: list[list[int]], steps: int) -> dict[str, float]:
    runtime.clear()
    start = time.perf_counter()
    runtime.read(prompts)
    middle = time.perf_counter()
    runtime.decode(steps)
    return {"read": middle - start, "decode": time.perf_counter() - middle}


def _save_logits(runtime: Runtime, tokens: list[int], path: str) -> None:
    runtime.clear()
    np.save(path, runtime.logits(tokens))


def serve(load: Callable[..., Runtime]) -> None:
    actions: dict[str, Callable[..., Any]] = {"time": _time, "save_logits": _save_logits}
    runtime = load(**json.loads(sys.argv[1]))
    print(runtime.describe(), flush=True)
    for line in sys.stdin:
        action, arguments = json.loads(line)
        print(json.dumps(actions[action](runtime, **arguments)), flush=True)
