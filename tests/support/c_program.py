"""Builds programs against the installed library, as a user does."""

import subprocess
import sys
from pathlib import Path

from tests.support.command import COMMAND, DEADLINE_SECONDS

PREFIX = COMMAND.parent.parent
ROOT = PREFIX.parent
TOOLS = Path(sys.prefix) / "bin"


def output_of(*command, timeout=DEADLINE_SECONDS, **options):
    words = [str(word) for word in command]
    result = subprocess.run(
        words, capture_output=True, text=True, timeout=timeout, check=False, **options
    )
    assert result.returncode == 0, f"{' '.join(words)}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def build_c(source, program, prefix=PREFIX):
    strict = ("-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror")
    library = (f"-I{prefix}/include", f"-L{prefix}/lib", "-lingot", f"-Wl,-rpath,{prefix}/lib")
    output_of(TOOLS / "clang", *strict, source, *library, "-o", program)
    return program
