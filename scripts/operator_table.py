"""Rewrites the table in docs/operators.md from the importer's tables of operators.

    ./dev python scripts/operator_table.py

A test of the importer compares the page with the operators that are really there.
"""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "operators.md"
HEADING = "| Family | Operators |\n|---|---|\n"
FAMILY = re.compile(
    r"^OperatorTable (\w+)Operators\(\) \{(.*?)\}$(?=\n\n)", re.MULTILINE | re.DOTALL
)
ENTRY = re.compile(r'\{"([\w.]+)",')


def rows() -> list[str]:
    found = []
    for source in (ROOT / "compiler/frontend/onnx").rglob("*.cc"):
        for family, table in FAMILY.findall(source.read_text()):
            title = re.sub(r"\B(?=[A-Z])", " ", family).capitalize()
            operators = " ".join(f"`{name}`" for name in sorted(ENTRY.findall(table)))
            found.append(f"| {title} | {operators} |\n")
    return sorted(found)


def true_text() -> str:
    before, rest = PAGE.read_text().split(HEADING)
    after = rest[rest.index("\n\n") + 1 :]
    return before + HEADING + "".join(rows()) + after


if __name__ == "__main__":
    PAGE.write_text(true_text())
