"""Compiles an ONNX model as often as its calls need.

Nearly every model needs one bundle, which serves all calls. But ONNX Runtime decides during a call
some things that a bundle has fixed: an input's rank, whether an initializer is fed, or the axes
that a reduction reads from an input. Such a call gets a *variant* of the model, compiled with as
few of its particulars as will do.
"""

import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._bundle_cache import BundleCache
from .._command import call, flags_for, scratch_folder
from .._compile import bound_files
from .._errors import BadInputError, Error
from .._model import Model
from .._native import Cancellation
from .._types import Inputs, PathLike
from ._errors import InvalidArgument, InvalidGraph, translated
from ._options import SessionOptions
from ._program import Program, Results
from ._signature import TENSOR_TYPES, overridden_shape
from ._source import Source

# Each has its own copy of the weights.
_MOST_LOADED = 4
_MOST_REFUSALS = 256
# A tensor that sets axes, sizes or a branch has no more.
_MOST_ELEMENTS_TO_BIND = 64

Arrays = dict[str, NDArray[Any]]


class _Variant(NamedTuple):
    feed: list[str]
    shapes: dict[str, list[int]]  # With -1 for a size that stays dynamic.
    bind: Arrays

    def key(self) -> str:
        return repr((self.feed, self.shapes, _digests(self.bind)))


def _asks_for_particulars(error: Error) -> bool:
    """Whether the message says that a size must be fixed, or a value be known."""
    words = r"\b(dims=|shapes=|bind=|fixed\b|at compile time)"
    return isinstance(error, BadInputError) and re.search(words, str(error)) is not None


def _digests(arrays: Arrays) -> object:
    return {
        name: (each.dtype.name, each.shape, _native.digest(each.tobytes()))
        for name, each in arrays.items()
    }


def _small(arrays: Arrays, kinds: str) -> Arrays:
    return {
        name: each
        for name, each in arrays.items()
        if each.size <= _MOST_ELEMENTS_TO_BIND and each.dtype.kind in kinds
    }


class Variants:
    def __init__(
        self,
        source: Source,
        options: SessionOptions,
        cache: BundleCache,
        load: Callable[[PathLike], Model],
    ) -> None:
        self._source, self._cache, self._load = source, cache, load
        inputs = source.declaration["inputs"]
        self._shapes = {each["name"]: overridden_shape(each, options) for each in inputs}
        self._required = [each["name"] for each in inputs if not each["has_initializer"]]
        self._overrides = {
            each["name"]: [size if isinstance(size, int) else -1 for size in shape]
            for each in inputs
            if (shape := self._shapes[each["name"]]) is not None and shape != each["shape"]
        }
        self._initializers = dict(options._initializers)
        self._op_libraries = list(options._op_libraries)
        self._loaded: dict[str, Program | Error] = {}
        self.usual = self._compile_usual()
        """Serves each call that is as the model declares, if one program can."""

    def run(self, inputs: Inputs, out: Inputs | None, cancellation: Cancellation | None) -> Results:
        refusal = None
        if self.usual is not None:
            try:
                return self.usual.run(inputs, out, cancellation)
            except BadInputError as error:
                refusal = error
        self._check_names(inputs)
        arrays = {name: np.asarray(inputs[name]) for name in self._shapes if name in inputs}
        for variant in self._from_general_to_particular(arrays):
            if refusal is None or variant != self._usual_variant():
                try:
                    fed = {name: inputs[name] for name in arrays if name not in variant.bind}
                    return self._program(variant).run(fed, out, cancellation)
                except BadInputError as error:
                    refusal = error
            if not _asks_for_particulars(refusal):
                break
        raise refusal or AssertionError

    def _usual_variant(self) -> _Variant:
        fixed = self._overrides.items()
        return _Variant([], {name: shape for name, shape in fixed if name in self._required}, {})

    def _compile_usual(self) -> Program | None:
        for each in self._source.declaration["inputs"]:
            is_tensor = each["type"].startswith(TENSOR_TYPES)
            if is_tensor and each["shape"] is None and not each["has_initializer"]:
                return None
        try:
            return self._program(self._usual_variant())
        except BadInputError as error:
            if not _asks_for_particulars(error):
                raise
            warnings.warn(
                f"the model will be compiled anew for each kind of call: {error}", stacklevel=5
            )
            return None

    def _check_names(self, inputs: Inputs) -> None:
        taken = ", ".join(map(repr, self._shapes))
        for name in inputs.keys() - self._shapes.keys():
            raise InvalidArgument(f"unknown input {name!r}: the model takes {taken}")
        for name in self._required:
            if name not in inputs:
                raise InvalidArgument(f"input '{name}' is missing: the model takes {taken}")

    def _from_general_to_particular(self, arrays: Arrays) -> Iterator[_Variant]:
        feed = [name for name in arrays if name not in self._required]
        shapes = {name: shape for name, shape in self._overrides.items() if name in arrays}
        for name, array in arrays.items():
            # ONNX Runtime takes a shape with no axes for an unknown one, as some converters do.
            if self._shapes[name] is None or (self._shapes[name] == [] and array.ndim > 0):
                shapes[name] = [-1] * array.ndim
        yield _Variant(feed, shapes, {})

        sizes = {name: list(array.shape) for name, array in arrays.items()}
        for bind in {}, _small(arrays, "biu"), _small(arrays, "biuf"):
            unbound = {name: shape for name, shape in sizes.items() if name not in bind}
            yield _Variant([name for name in feed if name in unbound], unbound, bind)

    def _program(self, variant: _Variant) -> Program:
        key = variant.key()
        found = self._loaded.pop(key, None) or self._find_or_compile(variant)
        self._loaded[key] = found
        for kind, most in (Program, _MOST_LOADED), (Error, _MOST_REFUSALS):
            keys = [name for name, each in self._loaded.copy().items() if isinstance(each, kind)]
            for oldest in keys[:-most]:
                self._loaded.pop(oldest, None)
        if isinstance(found, Error):
            raise InvalidGraph(*found.args)
        return found

    def _request(self, variant: _Variant) -> object:
        """All that the variant's bundle depends on, but for the build of Ingot."""
        libraries = [_native.digest(Path(path).read_bytes()) for path in self._op_libraries]
        model = self._source.digests, _digests(self._initializers), libraries
        return model, _native.host_target(), variant.key()

    def _find_or_compile(self, variant: _Variant) -> Program | Error:
        """Gives a refusal that a more particular variant may overcome, and raises any other."""
        request = self._request(variant)
        model = self._cache.find_bundle(request, self._load)
        if model is None and (refusal := self._cache.find_note(request)) is not None:
            return InvalidGraph(refusal)
        try:
            model = model or self._compile(variant, request)
        except Error as error:
            if not _asks_for_particulars(error):
                raise translated(error, InvalidGraph) from None
            self._cache.store_note(request, str(error))
            return InvalidGraph(*error.args)
        outputs = self._source.declaration["outputs"]
        return Program(model, {each["name"]: each["type"] for each in outputs})

    def _compile(self, variant: _Variant, request: object) -> Model:
        own = {name: each for name, each in self._initializers.items() if name not in variant.feed}
        with scratch_folder() as scratch:
            bundle = Path(scratch, "model.ingot")
            flags = {
                "output": bundle,
                "op_library": self._op_libraries,
                "nchwc_block": "host",  # As ONNX Runtime reads a model that it has optimized.
                "feed": variant.feed,
                "shape": {name: ",".join(map(str, each)) for name, each in variant.shapes.items()},
                "bind": bound_files(own | variant.bind, Path(scratch)),
            }
            with self._source.as_file() as path:
                report = call("compile", path, flags_for(flags), None)
            model = self._load(bundle)
            # A fallback may come from a passing shortage, and its slower code should not stay.
            if not report["fallbacks"] and self._request(variant) == request:
                self._cache.store_bundle(request, bundle)
        return model
