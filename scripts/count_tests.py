"""Adds up JUnit reports into one line, `N passed, N failed`. A missing report is a failure.

Before it come the reasons for skipped tests, such as instructions that the machine lacks.
"""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def reports_at(path: Path) -> list[Path]:
    """A report itself, or those in a Bazel test's folder, which has one for each shard."""
    if path.suffix == ".xml":
        return [path]
    return sorted(path.glob("shard_*/test.xml")) or [path / "test.xml"]


def main(paths: list[Path]) -> int:
    passed = failed = 0
    skipped: Counter[str] = Counter()
    for report in [report for path in paths for report in reports_at(path)]:
        if not report.exists():
            print(f"missing test report: {report}", file=sys.stderr)
            failed += 1
            continue
        for case in ElementTree.parse(report).iter("testcase"):
            outcomes = {child.tag for child in case}
            if outcomes & {"failure", "error"}:
                failed += 1
            elif (skip := case.find("skipped")) is not None:
                # GoogleTest puts the place in the source before the reason.
                skipped[skip.get("message", "").strip().rpartition("\n")[2]] += 1
            elif case.get("status") != "notrun":
                passed += 1
    for reason, count in sorted(skipped.items()):
        print(f"{count} skipped: {reason}")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main([Path(argument) for argument in sys.argv[1:]]))
