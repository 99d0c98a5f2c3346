"""Whole bundles, and notes on their models, under the hash of all that they depend on.

They lie beside the kernels of compiler/pool/cache.h, whose rules they follow. An entry appears
whole or not at all, and its time of access is when it was last used. One that is damaged, or
that another user could have written, is a miss. Looking one up starts no process.
"""

import contextlib
import io
import json
import os
import stat
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from . import _native
from ._command import PROGRAM, call
from ._errors import BadInputError
from ._model import Model

# The start of an ELF file has the size of each of its parts.
_HEADER_BYTES = 4096
# Linux caches a file in huge pages where it is written in whole ones.
_BLOCK_BYTES = 2 << 20


def _directory() -> Path:
    if directory := os.environ.get("INGOT_CACHE_DIR"):
        return Path(directory)
    caches = os.environ.get("XDG_CACHE_HOME") or os.environ.get("HOME", "") + "/.cache"
    return Path(caches, "ingot/kernels")


def _program_identity(path: str) -> object:
    """Hashing all of the compiler would take longer than loading a small model. The time is in
    seconds, since a container's image keeps no more."""
    try:
        with open(path, "rb", buffering=0) as program:
            status = os.fstat(program.fileno())
            header = _native.digest(program.read(_HEADER_BYTES))
            return path, status.st_size, int(status.st_mtime), header
    except OSError:
        return path


def _build_identity() -> object:
    programs = os.path.join(os.path.dirname(os.path.dirname(PROGRAM)), "libexec")
    wrapper = os.environ.get("INGOT_WORKER", "")
    paths = f"{programs}/ingot-compiler", f"{programs}/ingot-worker", wrapper
    return _native.VERSION, *map(_program_identity, paths)


class BundleCache:
    """A request is anything that JSON can hold."""

    def __init__(self) -> None:
        self._directory = _directory().absolute()
        self._identity = os.geteuid(), _build_identity()

    def find_bundle(self, request: object, load: Callable[[str], Model]) -> Model | None:
        with self._open(request, ".bundle") as entry, contextlib.suppress(BadInputError):
            # The entry may be evicted or replaced meanwhile, so it is loaded by its descriptor.
            return None if entry is None else load(f"/proc/self/fd/{entry.fileno()}")
        return None

    def store_bundle(self, request: object, bundle: Path) -> None:
        with open(bundle, "rb") as contents:
            is_stored = self._store(request, ".bundle", contents)
        if is_stored:
            call("cache", "trim", [f"--cache-dir={self._directory}"], None)

    def find_note(self, request: object) -> Any:
        with self._open(request, ".note") as entry:
            checksum, _, text = (entry.read() if entry else b"").partition(b"\n")
        return json.loads(text) if checksum == _native.digest(text).encode() else None

    def store_note(self, request: object, note: object) -> None:
        text = json.dumps(note).encode()
        self._store(request, ".note", io.BytesIO(_native.digest(text).encode() + b"\n" + text))

    def _path(self, request: object, suffix: str) -> Path:
        key = _native.digest(json.dumps([self._identity, request]).encode())
        return self._directory / (key + suffix)

    @contextlib.contextmanager
    def _open(self, request: object, suffix: str) -> Iterator[BinaryIO | None]:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            descriptor = os.open(self._path(request, suffix), flags)
        except OSError:
            yield None
            return
        try:
            status = os.fstat(descriptor)
            is_private = status.st_uid == os.geteuid() and status.st_mode & 0o077 == 0
            if not (is_private and stat.S_ISREG(status.st_mode)):
                yield None
                return
            # A mapped bundle takes a new time of modification for a write, so this sets the other.
            with contextlib.suppress(OSError):  # A read-only cache refuses, harmlessly.
                os.utime(descriptor, ns=(time.time_ns(), status.st_mtime_ns))
            with open(descriptor, "rb", closefd=False) as entry:
                yield entry
        finally:
            os.close(descriptor)

    def _store(self, request: object, suffix: str, contents: BinaryIO) -> bool:
        # This is named like an entry, so that what a killed process leaves is evicted in time.
        temporary = self._path(os.urandom(16).hex(), suffix)
        try:
            self._directory.mkdir(0o700, parents=True, exist_ok=True)
            with open(
                os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb"
            ) as file:
                while block := contents.read(_BLOCK_BYTES):
                    file.write(block)
            temporary.replace(self._path(request, suffix))
        except OSError as error:
            warnings.warn(
                f"cannot write to the cache '{self._directory}': {error.strerror}; each start will "
                "compile the model again, unless INGOT_CACHE_DIR names another directory",
                stacklevel=2,
            )
            return False
        finally:
            with contextlib.suppress(OSError):
                temporary.unlink()
        return True
