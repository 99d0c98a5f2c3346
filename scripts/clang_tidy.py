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
PLUGIN = Path("scripts/tidy_scope.cc")
# The project's own headers in the precompiled one are checked with this file, which parses them.
PARSES_ITS_HEADERS = Path("ops/graph_builder.cc")
# The optional parts of the precompiled header, by a text in the sources that calls for each.
PRECOMPILED_PARTS = {"MLIR": b'#include "mlir/', "GTEST": b"gtest/gtest.h"}
# Each job can take a gigabyte of memory.
MAX_JOBS = 8


def compiler_flags() -> list[str]:
    """How Bazel compiles every file, spelled out for a clang from another environment."""
    prefix = Path(sys.prefix)
    cuda = Path(os.environ["CUDA_PREFIX"])
    return [
        # The default configuration would put the linters' LLVM before the build's.
        "--no-default-config",
        "-std=c++20",
        "-Wall",
        "-Wextra",
        "-Wno-unused-parameter",
        "-Wno-missing-field-initializers",
        "-DCLI11_COMPILE",
        "-I.",
        f"-isystem{GENERATED}",
        f"-isystem{prefix}/include",
        f"-isystem{cuda}/include",
        f"-isystem{cuda}/targets/x86_64-linux/include",
        "--target=x86_64-conda-linux-gnu",
        f"--sysroot={prefix}/x86_64-conda-linux-gnu/sysroot",
        f"--gcc-toolchain={prefix}",
    ]


def flags_of(file: Path, tools: Path) -> list[str]:
    """What only the plugin and the users of the C API and of Python's need."""
    if file == PLUGIN:
        return [f"-isystem{tools.parent}/include"]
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
        command = [str(self._tools / "clang-tidy"), "--quiet", str(file), "--"]
        command += [*flags_of(file, self._tools), *self._flags]
        sources: dict[Path, bytes] = {}
        collect_sources(file, sources)
        # All that affects a result: environments have their versions' hash in their paths.
        inputs = (command, sources, Path(".clang-tidy").read_bytes(), PLUGIN.read_bytes())
        passed_before = self._cache / hashlib.sha256(repr(inputs).encode()).hexdigest()
        if passed_before.exists():
            return True
        command.insert(1, f"--load={self._plugin()}")
        parts = () if file == PARSES_ITS_HEADERS else precompiled_parts(sources)
        command += ["-include-pch", str(self._precompile(parts))]
        # At the lowest priority, this takes only the time that a build or the tests leave idle.
        nice = ["nice", "-n19", *command]
        result = subprocess.run(nice, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout + result.stderr, end="", flush=True)
            return False
        passed_before.touch()
        return True

    def _plugin(self) -> Path:
        options = ["-fPIC", "-shared", "-fuse-ld=lld", str(PLUGIN)]
        return self._compile("plugin.so", [*flags_of(PLUGIN, self._tools), *self._flags, *options])

    def _precompile(self, parts: tuple[str, ...]) -> Path:
        options = [f"-DINGOT_PRECOMPILE_{part}" for part in parts]
        options += ["-fpch-instantiate-templates", "-xc++-header", "-c", PRECOMPILED]
        return self._compile("-".join(["standard", *parts]), [*self._flags, *options])

    def _compile(self, name: str, arguments: list[str]) -> Path:
        """Makes a file in the scratch folder, the first time that it is asked for."""
        output = self._scratch / name
        with self._lock:
            if not output.exists():
                compiler = next(self._tools.glob("clang++-*"))
                subprocess.run([compiler, *arguments, "-o", output], check=True)
        return output


def check(tools: Path, cache: Path, files: list[Path]) -> bool:
    """Returns whether all files pass, and prints the findings of those that do not."""
    cache.mkdir(parents=True, exist_ok=True)
    jobs = min(len(os.sched_getaffinity(0)), MAX_JOBS)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(jobs) as pool:
        return all(list(pool.map(Tidy(tools, cache, Path(scratch)).check, files)))
