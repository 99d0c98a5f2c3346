"""What a benchmark found, for people and for programs."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Report:
    text: str
    data: dict[str, Any]
    passed: bool = True


def table(header: list[str], rows: list[list[str]]) -> str:
    """A Markdown table that lines up as plain text too."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: list[str]) -> str:
        return "| " + " | ".join(map(str.ljust, cells, widths)) + " |"

    return "\n".join(map(line, [header, ["-" * width for width in widths], *rows]))


def megabytes(count: int) -> str:
    return f"{count / 1e6:.1f} MB"
