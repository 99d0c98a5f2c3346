"""The command line of `./dev bench serve`, which runs in the environment of tests/serving."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from bench.serving import embeddings


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev bench serve", epilog="example: ./dev bench serve --texts passages --rounds 3"
    )
    kinds = list(embeddings.WORDS)
    parser.add_argument("--texts", nargs="+", choices=kinds, default=kinds, help="default: all")
    parser.add_argument("--format", choices=["base64", "float"], default="base64")
    parser.add_argument("--clients", type=int, default=32, help="default: %(default)s")
    parser.add_argument("--rounds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser.parse_args()


def main() -> int:
    flags = _parse()
    with tempfile.TemporaryDirectory(prefix="ingot-bench-") as scratch:
        report = embeddings.run(
            flags.texts, flags.format, flags.clients, flags.rounds, Path(scratch)
        )
    print(json.dumps(report.data) if flags.json else report.text)
    return 0 if report.passed else 1


if __name__ == "__main__":
    sys.exit(main())
