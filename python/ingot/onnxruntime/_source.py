"""An ONNX model as it was when its session began, wherever its bytes lie."""

import contextlib
import os
import stat
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .. import _native
from .._bundle_cache import BundleCache
from .._command import call, scratch_folder
from .._errors import Error
from .._types import PathLike
from ._errors import Fail, InvalidProtobuf, NoSuchFile, translated

_MOST_LINKS = 40  # As in Linux.


def _open_regular(path: PathLike) -> int:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        return descriptor
    os.close(descriptor)
    raise OSError(0, "it is not a regular file")


def _digest(contents: bytes | Path | None) -> str | None:
    """None for a file that cannot be read, which is an error only if the model needs it."""
    if not isinstance(contents, Path):
        return None if contents is None else _native.digest(contents)
    try:
        with open(_open_regular(contents), "rb", buffering=0) as file:
            return _native.digest_file(file.fileno())
    except OSError:
        return None


def _version(path: Path | None) -> object:
    if path is None or not os.path.exists(path):
        return None
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _write(contents: bytes | Path, path: Path) -> None:
    import shutil

    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(contents, bytes):
        path.write_bytes(contents)
    else:
        shutil.copyfile(contents, path)


def _is_plain(location: str) -> bool:
    return not Path(location).is_absolute() and ".." not in Path(location).parts


def _beside(model: Path, location: str) -> Path | None:
    """Finds external data as the compiler does: next to the model, or to what it links to."""
    for _ in range(_MOST_LINKS if _is_plain(location) else 0):
        if os.path.exists(model.parent / location):
            return model.parent / location
        if not model.is_symlink():
            break
        model = model.parent / os.readlink(model)
    return None


class Source:
    """Only contents count, so a model that is copied, moved or given as bytes keeps its bundles."""

    def __init__(
        self,
        model: PathLike | bytes,
        cache: BundleCache,
        data_folder: str | None,
        data_files: Mapping[str, bytes],
    ) -> None:
        self._path = None if isinstance(model, bytes) else Path(model).absolute()
        self._model: bytes | Path
        if isinstance(model, bytes):
            self._model, self._digest = model, _native.digest(model)
        else:
            self._hold_open(model)
        self._data: dict[str, bytes | Path | None] = {}
        self._data_digests: dict[str, str | None] = {}
        self._folder = None if self._path is None else self._path.parent
        self._has_own_data = not data_files and not data_folder
        self.declaration = self._describe(cache)
        """What `ingot describe` says."""

        if data_folder:
            self._folder = Path(data_folder).absolute()
        given = {os.path.normpath(name): each for name, each in data_files.items()}
        for location in filter(_is_plain, self.declaration["external_data"]):
            self._data[location] = given.get(os.path.normpath(location)) or self._find(location)
            self._data_digests[location] = _digest(self._data[location])

    @property
    def digests(self) -> object:
        """Stands for the model and all its data."""
        return self._digest, self._data_digests

    def read(self) -> bytes:
        """The model's own file."""
        return self._model if isinstance(self._model, bytes) else self._model.read_bytes()

    @contextlib.contextmanager
    def as_file(self) -> Iterator[Path]:
        """A path for the compiler. Leaving it fails if what lay there was not this model."""
        with scratch_folder() as scratch:
            path = self._path if self._is_in_place() else None
            path = path or self._copy_to(Path(scratch))
            files = [path, *(_beside(path, location) for location in self._data)]
            versions = list(map(_version, files))
            yield path
            expected = [self._digest, *self._data_digests.values()]
            if list(map(_digest, files)) != expected or list(map(_version, files)) != versions:
                raise Fail(
                    f"'{self._path or path}' or its data changed after the session began; create "
                    "the session again"
                )

    def _hold_open(self, path: PathLike) -> None:
        """A later call may need another compile, and the file may be gone by then."""
        try:
            descriptor = _open_regular(path)
            weakref.finalize(self, os.close, descriptor)
            self._digest = _native.digest_file(descriptor)
        except OSError as error:
            raise NoSuchFile(f"cannot read '{os.fspath(path)}': {error.strerror}") from None
        self._model = Path(f"/proc/self/fd/{descriptor}")

    def _describe(self, cache: BundleCache) -> dict[str, Any]:
        request = "declaration", self._digest
        if (declaration := cache.find_note(request)) is None:
            try:
                with self.as_file() as path:
                    declaration = call("describe", path, [], None)
            except Error as error:
                raise translated(error, InvalidProtobuf) from None
            cache.store_note(request, declaration)
        return declaration

    def _find(self, location: str) -> Path | None:
        if self._path is not None and self._folder == self._path.parent:
            return _beside(self._path, location)
        return None if self._folder is None else self._folder / location

    def _is_in_place(self) -> bool:
        if self._path is None or isinstance(self._model, bytes) or not self._has_own_data:
            return False
        return self._path.exists() and self._path.samefile(self._model)

    def _is_in_folder(self, file: Path) -> bool:
        """The compiler refuses a link that leaves the model's folder, which a copy would hide."""
        folders = file.resolve().parents
        return file.is_file() and self._folder is not None and self._folder.resolve() in folders

    def _copy_to(self, scratch: Path) -> Path:
        for location, contents in self._data.items():
            if isinstance(contents, bytes) or (contents and self._is_in_folder(contents)):
                _write(contents, scratch / location)
        path = scratch / "model.onnx"
        while path.exists():
            path = path.with_name(f"_{path.name}")
        _write(self._model, path)
        return path
