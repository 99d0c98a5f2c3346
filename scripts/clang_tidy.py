"""Runs clang-tidy on each C++ file that has changed since it last passed."""

import hashlib
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

GENERATED = Path("bazel-bin")
INCLUDE = re.compile(rb'^\s*#\s*include "([^"]+)"', re.MULTILINE)
API_HEADERS = Path("runtime/api/include")
PRECOMPILED = "bazel/precompiled.h"
# What else to precompile, by a text in the sources that calls for it. Some checks walk all that is
# precompiled, so this has less of MLIR than the build's header.
PRECOMPILED_PARTS = {
    "mlir/Dialect/Func/IR/FuncOps.h": b'#include "mlir/',
    "gmock/gmock.h": b"#include <gtest/",
}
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


def flags_of(file: Path) -> list[str]:
    """What only the users of the C API and of Python's need."""
    if file.parts[0] not in ("examples", "python"):
        return []
    nanobind = Path(sysconfig.get_path("purelib")) / "nanobind/include"
    return [f"-I{API_HEADERS}", f"-isystem{sysconfig.get_path('include')}", f"-isystem{nanobind}"]


def collect_sources(file: Path, sources: dict[Path, bytes]) -> None:
    """Adds `file` and the project's headers that it includes, generated ones too."""
    if file in sources or not file.is_file():
        return
    sources[file] = file.read_bytes()
    for name in INCLUDE.findall(sources[file]):
        for directory in (Path(), GENERATED, API_HEADERS, file.parent):
            collect_sources(directory / name.decode(), sources)


def precompiled_parts(sources: dict[Path, bytes]) -> tuple[str, ...]:
    """The optional parts of the precompiled header that a file with these sources includes."""
    text = b"".join(sources.values())
    return tuple(part for part, marker in PRECOMPILED_PARTS.items() if marker in text)


class Tidy:
    """Checks files, with a precompiled header for each kind of file that needs checking."""

    def __init__(self, tools: Path, cache: Path, scratch: Path) -> None:
        self._tools, self._cache, self._scratch = tools, cache, scratch
        self._flags = compiler_flags()
        self._lock = threading.Lock()

    def check(self, file: Path) -> bool:
        command = [str(self._tools / "clang-tidy"), "--quiet", str(file), "--", *self._flags]
        command += flags_of(file)
        sources: dict[Path, bytes] = {}
        collect_sources(file, sources)
        # All that affects a result: environments have their versions' hash in their paths.
        inputs = (command, sources, Path(".clang-tidy").read_bytes())
        passed_before = self._cache / hashlib.sha256(repr(inputs).encode()).hexdigest()
        if passed_before.exists():
            return True
        command += ["-include-pch", str(self._precompile(precompiled_parts(sources)))]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout + result.stderr, end="", flush=True)
            return False
        passed_before.touch()
        return True

    def _precompile(self, parts: tuple[str, ...]) -> Path:
        output = self._scratch / "-".join(["standard", *(Path(part).stem for part in parts)])
        with self._lock:
            if not output.exists():
                compiler = next(self._tools.glob("clang++-*"))
                includes = [f"--include={part}" for part in parts]
                options = ["-fpch-instantiate-templates", "-xc++-header", "-c", PRECOMPILED]
                subprocess.run(
                    [compiler, *self._flags, *includes, *options, "-o", output], check=True
                )
        return output


def check(tools: Path, cache: Path, files: list[Path]) -> bool:
    """Returns whether all files pass, and prints the findings of those that do not."""
    cache.mkdir(parents=True, exist_ok=True)
    jobs = min(len(os.sched_getaffinity(0)), MAX_JOBS)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(jobs) as pool:
        return all(list(pool.map(Tidy(tools, cache, Path(scratch)).check, files)))
