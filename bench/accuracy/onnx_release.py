"""Sets the newest `onnx` release against what Ingot implements."""

import tempfile
from pathlib import Path

import onnx

from bench.harness.report import Report
from scripts import onnx_schemas
from tests.support import conformance
from tests.support.command import Ingot


def schema_changes() -> list[str]:
    """A line for each schema that Ingot implements and the installed release has changed."""
    changes = onnx_schemas.changes(onnx_schemas.implemented(), onnx_schemas.installed())
    return [f"ONNX {onnx.__version__}: {change}" for change in changes]


def _failures(scratch: Path) -> list[str]:
    """A correction may show only in the operator cases, and not in a schema."""
    failures = []
    for name in conformance.ordinary_names():
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            ingot = Ingot(Path(folder))
            ingot.environment["INGOT_CACHE_DIR"] = str(scratch / "cache")
            try:
                conformance.check(name, ingot)
            except AssertionError:
                failures.append(name)
    return failures


def run(scratch: Path) -> Report:
    changes, failures = schema_changes(), _failures(scratch)
    lines = [*changes, *(f"The case {name} fails." for name in failures)]
    return Report(
        text="\n".join(lines) or f"Ingot follows ONNX {onnx.__version__}.",
        data={"onnx": onnx.__version__, "schemas": changes, "cases": failures},
        passed=not lines,
    )
