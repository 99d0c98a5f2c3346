"""Adds up JUnit reports into one line, `N passed, N failed`. A missing report is a failure."""

import sys
from pathlib import Path
from xml.etree import ElementTree


def reports_at(path: Path) -> list[Path]:
    """A report itself, or those in a Bazel test's folder, which has one for each shard."""
    if path.suffix == ".xml":
        return [path]
    return sorted(path.glob("shard_*/test.xml")) or [path / "test.xml"]


def main(paths: list[Path]) -> int:
    passed = failed = 0
    for report in [report for path in paths for report in reports_at(path)]:
        if not report.exists():
            print(f"missing test report: {report}", file=sys.stderr)
            failed += 1
            continue
        for case in ElementTree.parse(report).iter("testcase"):
            outcomes = {child.tag for child in case}
            if outcomes & {"failure", "error"}:
                failed += 1
            elif "skipped" not in outcomes and case.get("status") != "notrun":
                passed += 1
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))
