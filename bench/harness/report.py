"""What a benchmark found, for people and for programs."""

import statistics
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Report:
    text: str
    data: dict[str, Any]
    passed: bool = True


def join(*parts: Report) -> Report:
    return Report(
        text="\n\n".join(part.text for part in parts),
        data={key: value for part in parts for key, value in part.data.items()},
        passed=all(part.passed for part in parts),
    )


def table(header: list[str], rows: list[list[str]]) -> str:
    """A Markdown table that lines up as plain text too."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]

    def line(cells: list[str]) -> str:
        return "| " + " | ".join(map(str.ljust, cells, widths)) + " |"

    return "\n".join(map(line, [header, ["-" * width for width in widths], *rows]))


def spread(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"


def share_spread(shares: list[float]) -> str:
    return f"{statistics.median(shares):.0%} ({min(shares):.0%}-{max(shares):.0%})"


def megabytes(count: int) -> str:
    return f"{count / 1e6:.1f} MB"
