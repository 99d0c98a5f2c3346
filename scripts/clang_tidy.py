"""Runs clang-tidy on each C++ file that has changed since it last passed."""

import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

GENERATED = Path("bazel-bin")
INCLUDE = re.compile(rb'^\s*#\s*include "([^"]+)"', re.MULTILINE)
# Each job can take a gigabyte of memory.
MAX_JOBS = 8


def compiler_flags() -> list[str]:
    """How Bazel compiles every file, spelled out for a clang from another environment."""
    prefix = Path(sys.prefix)
    cuda = Path(os.environ["CUDA_PREFIX"])
    return [
        "-std=c++20",
        "-Wall",
        "-Wextra",
        "-Wno-unused-parameter",
        "-Wno-missing-field-initializers",
        "-I.",
        f"-isystem{GENERATED}",
        f"-isystem{prefix}/include",
        f"-isystem{cuda}/include",
        f"-isystem{cuda}/targets/x86_64-linux/include",
        "--target=x86_64-conda-linux-gnu",
        f"--sysroot={prefix}/x86_64-conda-linux-gnu/sysroot",
        f"--gcc-toolchain={prefix}",
    ]


def collect_sources(file: Path, sources: dict[Path, bytes]) -> None:
    """Adds `file` and the project's headers that it includes, generated ones too."""
    if file in sources or not file.is_file():
        return
    sources[file] = file.read_bytes()
    for name in INCLUDE.findall(sources[file]):
        for directory in (Path(), GENERATED, file.parent):
            collect_sources(directory / name.decode(), sources)


def fingerprint(command: list[str], file: Path) -> str:
    """Covers all that affects a result: environments have their versions' hash in their paths."""
    sources = {Path(".clang-tidy"): Path(".clang-tidy").read_bytes()}
    collect_sources(file, sources)
    return hashlib.sha256(repr((command, sources)).encode()).hexdigest()


def check(tool: Path, cache: Path, files: list[Path]) -> bool:
    """Returns whether all files pass, and prints the findings of those that do not."""
    flags = compiler_flags()
    cache.mkdir(parents=True, exist_ok=True)

    def check_file(file: Path) -> bool:
        command = [str(tool), "--quiet", str(file), "--", *flags]
        passed_before = cache / fingerprint(command, file)
        if passed_before.exists():
            return True
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout + result.stderr, end="", flush=True)
            return False
        passed_before.touch()
        return True

    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), MAX_JOBS)) as pool:
        return all(list(pool.map(check_file, files)))
