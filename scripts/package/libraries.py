"""The shared libraries that Ingot's programs and modules take from the build environment."""

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

# UCC opens these by name, in a folder beside itself.
_UCC_COMPONENTS = ["cl_basic", "ec_cpu", "mc_cpu", "tl_self", "tl_ucp"]


def environment() -> Path:
    return Path(os.environ["CONDA_PREFIX"]).resolve()


def loaded_by(files: Iterable[Path]) -> dict[str, Path]:
    """What the loader finds for them, by the name that it seeks."""
    listing = subprocess.run(
        ["/usr/bin/ldd", *files], env={}, capture_output=True, text=True, check=True
    ).stdout
    if missing := set(re.findall(r"(\S+) => not found", listing)):
        raise SystemExit(f"the loader does not find {', '.join(sorted(missing))}")
    return {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/.+) \(", listing)}


def from_environment(files: Iterable[Path]) -> dict[str, Path]:
    """Those that must travel with `files`, by their paths within a folder of libraries."""
    needed = loaded_by(files)
    if ucc := needed.get("libucc.so.1"):
        names = [f"ucc/libucc_{name}.so" for name in _UCC_COMPONENTS]
        components = {name: (ucc.parent / name).resolve() for name in names}
        needed |= loaded_by(components.values()) | components
    return {name: path for name, path in needed.items() if path.is_relative_to(environment())}
