"""Checks, or with --format rewrites, the project's C++, Bazel and Python files.

Run it as `./dev lint` or `./dev format`, which provide the tools.
"""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from scripts import clang_tidy

# The native rules are deliberate: loading them from rules_cc or rules_shell needs a download.
NATIVE_RULES = [
    "cc-binary",
    "cc-common",
    "cc-info",
    "cc-library",
    "cc-test",
    "cc-toolchain",
    "cc-toolchain-suite",
    "sh-test",
]
BUILDIFIER_CHECK = [
    "--mode=check",
    "--lint=warn",
    "--warnings=" + ",".join(f"-native-{rule}" for rule in NATIVE_RULES),
]


def project_files(within: list[str]) -> list[Path]:
    """The files under `within` that Git tracks or would track."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *within]
    names = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return sorted({Path(name) for name in names.split("\0") if Path(name).is_file()})


def matching(files: list[Path], *patterns: str) -> list[Path]:
    return [file for file in files if any(file.match(pattern) for pattern in patterns)]


def is_test(file: Path) -> bool:
    return file.parts[0] == "tests" or file.match("test_*.py") or file.match("*_test.py")


def run(tool: Path, options: Sequence[str], files: list[Path]) -> bool:
    return not files or subprocess.run([tool, *options, *files], check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tools", type=Path, required=True, help="the linters' directory")
    parser.add_argument("--cache", type=Path, required=True, help="for clang-tidy's results")
    parser.add_argument("--python", default=sys.executable, help="whose packages mypy reads")
    parser.add_argument("--format", action="store_true", help="rewrite instead of checking")
    parser.add_argument("paths", nargs="*", help="files or folders (default: all)")
    arguments = parser.parse_args()
    tools = arguments.tools

    files = project_files(arguments.paths)
    if not files:
        parser.error(f"no files of the project match {' '.join(arguments.paths)}")
    cpp = matching(files, "*.c", "*.cc", "*.h", "*.hpp")
    bazel = matching(files, "BUILD.bazel", "*.BUILD", "*.bzl", "WORKSPACE")
    python = matching(files, "*.py", "*.pyi")

    if arguments.format:
        results = {
            "clang-format": run(tools / "clang-format", ["-i"], cpp),
            "buildifier": run(tools / "buildifier", [], bazel),
            "ruff check": run(tools / "ruff", ["check", "--quiet", "--fix-only"], python),
            "ruff format": run(tools / "ruff", ["format", "--quiet"], python),
        }
    else:
        typed = [file for file in python if not is_test(file)]
        results = {
            "clang-format": run(tools / "clang-format", ["--dry-run", "--Werror"], cpp),
            "buildifier": run(tools / "buildifier", BUILDIFIER_CHECK, bazel),
            "ruff check": run(tools / "ruff", ["check", "--quiet"], python),
            "ruff format": run(tools / "ruff", ["format", "--quiet", "--check"], python),
            "mypy": run(tools / "mypy", ["--python-executable", arguments.python], typed),
            "clang-tidy": clang_tidy.check(tools, arguments.cache, matching(cpp, "*.cc")),
        }
    failures = [name for name, passed in results.items() if not passed]
    print(f"failed: {', '.join(failures)}" if failures else f"{len(files)} files are in order")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
