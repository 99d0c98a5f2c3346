"""The command `ingot` of a wheel, and `python -m ingot`."""

import os
import sys

from ._command import PROGRAM


def main() -> None:
    os.execv(PROGRAM, [PROGRAM, *sys.argv[1:]])


if __name__ == "__main__":
    main()
