"""Copies the libraries that Ingot's modules for several ranks need, except for the system's own."""

import shutil
from pathlib import Path

from bench.harness import ingot
from scripts.package import libraries

MODULES = ["dist/lib/libingot_grpc.so", "dist/lib/libingot_ucc.so"]


def copy(destination: Path) -> None:
    (destination / "ucc").mkdir(parents=True)
    for name, path in libraries.from_environment(ingot.ROOT / each for each in MODULES).items():
        shutil.copy(path, destination / name)
