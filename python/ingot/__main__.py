"""The command `ingot` of a wheel, and `python -m ingot`.

It carries out the subcommands that are written in Python, for the native command too, and leaves
the others to that.
"""

import importlib
import io
import os
import signal
import sys

from ._command import PROGRAM
from ._errors import Error, exit_status, missing_extra
from ._terminal import report

# The module with each one's `main`, and the extra that has the packages which it needs.
_SUBCOMMANDS = {"chat": ("._generation.chat", "generate"), "serve": ("._server", "serve")}


def _run(subcommand: str, arguments: list[str]) -> int:
    module, extra = _SUBCOMMANDS[subcommand]
    try:
        return importlib.import_module(module, "ingot").main(arguments)
    except ModuleNotFoundError as error:
        raise missing_extra(f"`ingot {subcommand}`", error.name, extra) from error


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in _SUBCOMMANDS:
        os.execv(PROGRAM, [PROGRAM, *sys.argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        sys.exit(_run(sys.argv[1], sys.argv[2:]))
    except Error as error:
        report("error", error)
        sys.exit(exit_status(error))
    except BrokenPipeError:
        # A reader that has seen enough, such as `head`, is no failure.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        # A shell stops its script only if the signal itself ends the process.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
