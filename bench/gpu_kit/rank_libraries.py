"""Copies the libraries that Ingot's modules for several ranks need, but for the system's own."""

import re
import shutil
import subprocess
from pathlib import Path

from bench import ingot

MODULES = ["dist/lib/libingot_grpc.so", "dist/lib/libingot_ucc.so"]

# UCC opens these by name, in a folder beside itself.
_UCC_COMPONENTS = ["cl_basic", "ec_cpu", "mc_cpu", "tl_self", "tl_ucp"]


def _needed(*libraries: Path) -> dict[str, Path]:
    listing = subprocess.run(["ldd", *libraries], capture_output=True, text=True, check=True).stdout
    return {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/\S+)", listing)}


def copy(destination: Path) -> None:
    needed = _needed(*(ingot.ROOT / module for module in MODULES))
    environment = needed["libucc.so.1"].parent
    components = {f"ucc/libucc_{name}.so" for name in _UCC_COMPONENTS}
    needed |= _needed(*(environment / name for name in components))
    needed |= {name: environment / name for name in components}
    (destination / "ucc").mkdir(parents=True)
    for name, path in needed.items():
        if path.is_relative_to(environment):
            shutil.copy(path, destination / name)
