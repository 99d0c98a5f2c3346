"""Lets pip build the wheel from a checkout or a git URL, by `./dev package`."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


class UnsupportedOperation(Exception):
    """Its name tells a front end to build the wheel directly."""


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("Ingot has no source distribution; build from the repository")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    # pip's isolation of its own Python must not reach the environment's.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    was_built = (ROOT / "bazel-bin").exists()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            command = [ROOT / "dev", "package", "--wheel", "--output", Path(scratch)]
            subprocess.run([str(word) for word in command], env=variables, check=True)
        finally:
            # pip deletes its clone, and would leave Bazel's server and outputs for that behind.
            if not was_built and (ROOT / "bazel-bin").is_symlink():
                subprocess.run([ROOT / "dev", "bazel", "clean", "--expunge"], env=variables)
        (wheel,) = Path(scratch).glob("*.whl")
        shutil.move(wheel, Path(wheel_directory) / wheel.name)
    return wheel.name
