"""Copies parts of dist/ into a folder that works wherever it is put, on any recent Linux."""

import shutil
import subprocess
from pathlib import Path

from scripts.package import libraries, notices

ROOT = Path(__file__).resolve().parent.parent.parent
DIST = ROOT / "dist"

# Other projects' libraries lie apart, so that a program that links to libingot meets none of them.
_PRIVATE = "lib/ingot"

# Where each binary is to seek its libraries, if it needs any but glibc's.
_RUNTIME = {"bin/ingot": None, "lib/libingot.so.1": None, "lib/libingot_cuda.so": None}
_THE_REST = {
    "lib/libingot_grpc.so": "$ORIGIN/ingot",
    "lib/libingot_ucc.so": "$ORIGIN/ingot",
    "lib/libturbojpeg.so.0": None,
    "libexec/ingot-compiler": f"$ORIGIN/../{_PRIVATE}",
    "libexec/ingot-rank": None,
    "libexec/ingot-reweight": f"$ORIGIN/../{_PRIVATE}",
    "libexec/ingot-worker": f"$ORIGIN/../{_PRIVATE}",
}


def _copy_stripped(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["llvm-strip", "--strip-unneeded", source, "-o", destination], check=True)
    destination.chmod(0o755)


def _copy_binary(source: Path, destination: Path, search_path: str | None) -> None:
    _copy_stripped(source, destination)
    # The old kind of search path comes before LD_LIBRARY_PATH, which may offer other releases.
    change = ["--force-rpath", "--set-rpath", search_path] if search_path else ["--remove-rpath"]
    subprocess.run(["patchelf", *change, destination], check=True)


def make_runtime(folder: Path, built: Path = DIST) -> None:
    """What runs and trains a bundle on one device. A build for Arm has no CUDA module."""
    for name, search_path in _RUNTIME.items():
        if built == DIST or (built / name).exists():
            _copy_binary(built / name, folder / name, search_path)
    (folder / "lib/libingot.so").symlink_to("libingot.so.1")
    for name in "include", "lib/cmake", "lib/pkgconfig":
        shutil.copytree(built / name, folder / name)
    shutil.copy(ROOT / "runtime/api/install/ingot.BUILD", folder / "BUILD.bazel")
    (folder / "REPO.bazel").touch()
    shutil.copy(ROOT / "LICENSE", folder)
    (folder / "NOTICES").write_text(notices.text(notices.IN_RUNTIME))


def make_whole(folder: Path, extensions: list[Path]) -> None:
    """Adds the compiler, what several ranks need, and the Python package with `extensions`."""
    make_runtime(folder)
    for name, search_path in _THE_REST.items():
        _copy_binary(DIST / name, folder / name, search_path)
    others = libraries.from_environment(DIST / name for name in _THE_REST)
    for name, path in others.items():
        _copy_stripped(path, folder / _PRIVATE / name)
    packages = notices.IN_RUNTIME | notices.IN_THE_REST | {"libjpeg-turbo"}
    (folder / "NOTICES").write_text(notices.text(packages, others.values()))

    python = folder / "python/ingot"
    shutil.copytree(ROOT / "python/ingot", python, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "bin", "include", "lib", "libexec":
        (python / name).symlink_to(f"../../{name}")
    for extension in extensions:
        _copy_binary(extension, python / extension.name, "$ORIGIN/lib")

    binaries = [folder / name for name in (*_RUNTIME, *_THE_REST)]
    binaries += [*python.glob("*.so"), *(folder / _PRIVATE / name for name in others)]
    if left := libraries.from_environment(binaries):
        raise SystemExit(f"the package still needs the environment's {', '.join(left)}")
