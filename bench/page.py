"""Fills docs/performance.md with the figures of one run on this machine.

The page's prose is written by hand. Where it shows a command `./dev bench ...` and then a pair of
markers, the command's report goes between the markers.
"""

import datetime
import importlib.metadata
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from bench.harness import flops, ingot
from bench.harness.report import Report, table

PAGE = ingot.ROOT / "docs" / "performance.md"

_MACHINE = re.compile(r"<!-- machine -->\n.*?(?=<!-- end -->)", re.DOTALL)
_FIGURES = re.compile(
    r"(?P<kept>```sh\n\./dev bench (?P<words>[^\n]*)\n```\n\n<!-- figures -->\n)"
    r".*?(?=<!-- end -->)",
    re.DOTALL,
)
_PEERS = ("onnxruntime", "openvino", "torch")


def _machine() -> str:
    processor = dict(
        re.findall(r"^(.+?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    )
    name = (
        f"{processor['model name']} (family {processor['cpu family']}, model {processor['model']})"
    )
    rows = [
        ["Processor", name],
        ["Cores", str(len(os.sched_getaffinity(0)))],
        ["Target", ingot.report("doctor")["cpu_target"]],
        ["FMA peak of one core", f"{flops.machine_peak(1) / 1e9:.0f} GFLOP/s"],
        ["Baselines", ", ".join(f"{peer} {importlib.metadata.version(peer)}" for peer in _PEERS)],
        ["Date", datetime.date.today().isoformat()],
    ]
    return f"<!-- machine -->\n\n{table(['', ''], rows)}\n\n"


def _measure(block: re.Match[str]) -> str:
    print(f"./dev bench {block['words']}", file=sys.stderr)
    command = [sys.executable, "-m", "bench", *shlex.split(block["words"])]
    done = subprocess.run(command, cwd=ingot.ROOT, stdout=subprocess.PIPE, text=True, check=True)
    return f"{block['kept']}\n{done.stdout.strip()}\n\n"


def run() -> Report:
    """If any benchmark fails, the page stays as it was."""
    text = _MACHINE.sub(_machine(), PAGE.read_text())
    PAGE.write_text(_FIGURES.sub(_measure, text))
    return Report(f"Wrote {PAGE}", {"page": str(PAGE)})
