"""Writes a tree as an archive or as a wheel."""

import re
import tarfile
import tomllib
import zipfile
from pathlib import Path

from wheel.wheelfile import WheelFile

from scripts.package.tree import ROOT

_PLATFORM = "manylinux_2_28_x86_64"


def version() -> str:
    (found,) = re.findall(r'kVersion = "(.*)"', (ROOT / "base/version.h").read_text())
    return found


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def write_archive(tree: Path, output: Path) -> Path:
    """It unpacks to a folder with the name of `tree`."""
    path = output / f"{tree.name}.tar.gz"
    with tarfile.open(path, "w:gz", compresslevel=6) as archive:
        archive.add(tree, tree.name, filter=_without_owner)
    return path


def _metadata() -> dict[str, str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    fields = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {version()}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {each}" for each in project["dependencies"]),
    ]
    for extra, requirements in project["optional-dependencies"].items():
        fields.append(f"Provides-Extra: {extra}")
        fields += [f'Requires-Dist: {each}; extra == "{extra}"' for each in requirements]
    fields += ["Description-Content-Type: text/markdown", "", (ROOT / "README.md").read_text()]
    scripts = [f"{name} = {function}" for name, function in project["scripts"].items()]
    return {
        "METADATA": "\n".join(fields),
        "entry_points.txt": "\n".join(["[console_scripts]", *scripts, ""]),
    }


def write_wheel(tree: Path, output: Path, compression: int = zipfile.ZIP_DEFLATED) -> Path:
    """It holds the tree's Python package, with what that links to."""
    package = tree / "python/ingot"
    older = [file.name.split("-")[1] for file in package.glob("_native.cpython-*")]
    tag = f"cp{min(older, default='312')}-abi3-{_PLATFORM}"
    path = output / f"ingot-{version()}-{tag}.whl"
    description = _metadata() | {
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: ingot\nRoot-Is-Purelib: false\nTag: {tag}\n",
        "licenses/LICENSE": (tree / "LICENSE").read_text(),
        "licenses/NOTICES": (tree / "NOTICES").read_text(),
    }
    with WheelFile(path, "w", compression) as wheel:
        for folder, _, names in sorted(package.walk(follow_symlinks=True)):
            for file in sorted(folder / name for name in names):
                name = str(file.relative_to(package.parent))
                if file.is_symlink():
                    # A wheel holds no links. This is a linker's script to the same effect.
                    wheel.writestr(name, f"INPUT({file.readlink()})\n")
                else:
                    wheel.write(file, name)
        for name, text in description.items():
            wheel.writestr(f"{wheel.dist_info_path}/{name}", text)
    return path
