"""Printing what a model or a file has supplied."""

import re
import sys

# Control characters except tab and line feed, and those that reorder the text around them.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Shows as an escape whatever could give the terminal a command."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r", ""))


def report(kind: str, message: object) -> None:
    """As the native command does. `kind` is "error" or "note"."""
    print(f"ingot: {kind}: {printable(str(message))}", file=sys.stderr)
