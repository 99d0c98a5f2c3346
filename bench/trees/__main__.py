"""The command line of `./dev bench trees`, which runs in an environment with the exporters."""

import argparse
import json
import os
import re
import sys
import tempfile
import warnings
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from bench.harness import report
from bench.trees import check, exports, speed


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench trees", epilog="example: ./dev bench trees --parts speed -k XGBoost"
    )
    parts = ["check", "speed"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts, help="default: all")
    parser.add_argument("-k", default="", metavar="REGEX", help="only the models that match")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser.parse_args()


def main() -> int:
    flags = _parse()
    warnings.simplefilter("ignore")  # Of fits that stop early, and of the exporters' age.

    def chosen(cases: dict[str, exports.Case]) -> dict[str, exports.Case]:
        return {name: case for name, case in cases.items() if re.search(flags.k, name)}

    timed = exports.BOOSTED | exports.OTHERS
    parts = []
    with tempfile.TemporaryDirectory(prefix="ingot-bench-") as scratch:
        os.environ["INGOT_CACHE_DIR"] = str(Path(scratch) / "cache")
        if "check" in flags.parts:
            parts.append(check.run(chosen(exports.CHECKED | timed)))
        if "speed" in flags.parts:
            parts.append(speed.run(chosen(timed), flags.threads, flags.rounds, Path(scratch)))
    result = report.join(*parts)
    print(json.dumps(result.data) if flags.json else result.text)
    return 0 if result.passed else 1


if __name__ == "__main__":
    sys.exit(main())
