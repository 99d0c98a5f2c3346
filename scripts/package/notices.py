"""The licences of the other projects whose code a package holds."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

from scripts.package.libraries import environment

# The environment's packages that are compiled or linked into Ingot's own files.
IN_RUNTIME = {"cli11", "dlpack", "libgcc", "libprotobuf", "libstdcxx", "nlohmann_json"}
IN_RUNTIME |= {"libpng", "xxhash", "zlib"}
IN_THE_REST = {"lld", "nanobind", "onnx"}


def text(packages: set[str], files: Iterable[Path] = ()) -> str:
    """Covers `packages`, and those that own one of the environment's `files`."""
    copied = {str(file.relative_to(environment())) for file in files}
    parts = ["Ingot's packages hold code of these projects.\n"]
    for record in sorted((environment() / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        if package["name"] not in packages and copied.isdisjoint(package["files"]):
            continue
        parts.append(f"==== {package['name']} {package['version']}: {package['license']}\n")
        # The package manager's cache has the texts, unless it has been cleaned.
        folder = Path(package["link"]["source"]) / "info" / "licenses"
        if not folder.parent.is_dir():
            print(f"warning: no licence text: {folder.parent} is gone", file=sys.stderr)
        texts = sorted(path for path in folder.rglob("*") if path.is_file())
        parts += [path.read_text(errors="replace") for path in texts]
    return "\n".join(parts)
