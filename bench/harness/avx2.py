"""Holds Ingot and its peers to AVX2, on a processor that has more."""

import os
import subprocess
from pathlib import Path

from bench.harness import contenders, ingot


def hold() -> None:
    """For every contender that starts from now on."""
    os.environ["INGOT_MAX_CPU"] = "x86-64-v3"
    if "avx512f" not in Path("/proc/cpuinfo").read_text():
        return
    command = [str(ingot.ROOT / "dev"), "bazel", "build", "//bench/harness:libhide_avx512.so"]
    subprocess.run(command, capture_output=True, text=True, check=True)
    library = ingot.ROOT / "bazel-bin/bench/harness/libhide_avx512.so"
    contenders.Peer.environment["LD_PRELOAD"] = str(library.resolve())
