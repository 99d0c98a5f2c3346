"""Calls the `ingot` command that `./dev build` leaves in dist/."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
COMMAND = ROOT / "dist" / "bin" / "ingot"


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_bytes: int


def _output(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def call(*arguments: object) -> None:
    _output(COMMAND, *arguments)


def report(*arguments: object) -> dict[str, Any]:
    """What the subcommand prints under --json."""
    return dict(json.loads(_output(COMMAND, *arguments, "--json")))


def measure(*arguments: object) -> Usage:
    """The time that the subcommand takes, and the resident memory of its largest process."""
    launcher = (sys.executable, "-I", "-S", Path(__file__).with_name("launcher.py"))
    seconds, peak_bytes = _output(*launcher, COMMAND, *arguments).split()[-2:]
    return Usage(float(seconds), int(peak_bytes))
