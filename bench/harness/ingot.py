"""Calls the `ingot` command that `./dev build` leaves in dist/."""

import json
import re
import subprocess
import sys
import tempfile
import time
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


def _private_bytes(process: int) -> int:
    """The memory of a process and its children, without the files that they map."""
    try:
        status = Path(f"/proc/{process}/status").read_text()
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    except OSError:  # It has just ended.
        return 0
    own = sum(1024 * int(size) for size in re.findall(r"RssAnon:\s+(\d+)", status))
    return own + sum(_private_bytes(int(child)) for child in children)


def watch(*arguments: object) -> tuple[dict[str, Any], Usage]:
    """The subcommand's report and usage, where memory is its processes' beyond mapped files."""
    command = [str(word) for word in (COMMAND, *arguments, "--json")]
    peak, start = 0, time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output)
        while process.poll() is None:
            peak = max(peak, _private_bytes(process.pid))
            time.sleep(0.02)
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return json.load(output), Usage(time.perf_counter() - start, peak)
