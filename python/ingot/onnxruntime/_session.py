"""InferenceSession."""

import functools
import os
import threading
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._bundle_cache import BundleCache
from .._errors import Error
from .._model import load
from .._types import Inputs, PathLike
from . import _errors, _signature
from ._binding import IOBinding
from ._devices import (
    CPU_PROVIDER,
    CUDA_PROVIDER,
    OrtMemoryInfo,
    ProviderOptions,
    Providers,
    options_by_provider,
)
from ._elements import BY_TENSOR_TYPE
from ._errors import Fail, InvalidArgument, translated
from ._options import DATA_FOLDER_ENTRY, SAVE_A_BUNDLE, RunOptions, SessionOptions
from ._process import settings
from ._profile import Profile
from ._program import Program
from ._signature import ModelMetadata, NodeArg
from ._source import Source
from ._values import OrtValue
from ._variants import Variants

_BUNDLE_MAGIC = b"\x89INGOT\r\n"


def _is_bundle(model: PathLike | bytes) -> bool:
    if isinstance(model, bytes):
        return model.startswith(_BUNDLE_MAGIC)
    return os.fspath(model).endswith(".ingot")


def _device_for(providers: Mapping[str, Mapping[str, Any]]) -> str | int | None:
    """None for GPU 0, the default, so that the CPU may still stand in for it."""
    if list(providers) == [CPU_PROVIDER]:
        return "cpu"
    return int(providers.get(CUDA_PROVIDER, {}).get("device_id", 0)) or None


def _save_as_optimized(source: Source | None, options: SessionOptions) -> None:
    """Programs load that file in later sessions, and the model as it is serves as well."""
    path = Path(options.optimized_model_filepath)
    is_whole = source and not source.declaration["external_data"] and not options._initializers
    if source is None or not is_whole or path.suffix == ".ort":
        raise _errors.NotImplemented(
            f"Ingot cannot honour optimized_model_filepath for this model: {SAVE_A_BUNDLE}"
        )
    path.write_bytes(source.read())
    warnings.warn(f"'{path}' is the model unchanged: Ingot optimises as it compiles", stacklevel=4)


class InferenceSession:
    """Runs an ONNX model, which it compiles unless the cache has its bundle, or a bundle."""

    def __init__(
        self,
        path_or_bytes: PathLike | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **ignored: object,
    ) -> None:
        if not isinstance(path_or_bytes, str | os.PathLike | bytes):
            raise TypeError(
                f"the model must be a path or bytes, not {type(path_or_bytes).__name__}"
            )
        self._path_or_bytes = path_or_bytes
        # Libraries read these three.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        options = self._sess_options = sess_options or SessionOptions()

        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        threads = options.intra_op_num_threads
        self._load = functools.partial(
            load,
            threads=max(threads if options.use_per_session_threads else settings.threads, 0),
            seed=settings.seed,
        )
        self._runner: Program | Variants
        if not _is_bundle(path_or_bytes):
            self._open_onnx_file()
        elif options.optimized_model_filepath:
            _save_as_optimized(None, options)
        self.set_providers(providers or options._providers, provider_options)

        arguments = *self._signature.inputs, *self._signature.initializers
        self._input_types = {each.name: each.type for each in arguments}
        self._output_names = [each.name for each in self._signature.outputs]
        if self._profile:
            self._profile.add("session_initialization", self._profile.start_ns)

    def __getstate__(self) -> tuple[Any, ...]:
        providers = [(self._provider, self._provider_options)]
        return self._path_or_bytes, self._sess_options, providers

    def __setstate__(self, arguments: tuple[Any, ...]) -> None:
        """A copy is a new session of the same path or bytes."""
        InferenceSession.__init__(self, *arguments)

    def _open_onnx_file(self) -> None:
        options, cache = self._sess_options, BundleCache()
        folder = options._entries.get(DATA_FOLDER_ENTRY)
        source = Source(self._path_or_bytes, cache, folder, options._data_files)
        load_on_cpu = functools.partial(self._load, device="cpu")
        variants = self._runner = Variants(source, options, cache, load_on_cpu)
        model = variants.usual.model if variants.usual else None
        self._signature = _signature.of_onnx_file(source.declaration, options, model)
        self._provider = CPU_PROVIDER
        if options.optimized_model_filepath:
            _save_as_optimized(source, options)

    def _open_bundle(self, device: str | int | None) -> None:
        if self._sess_options._initializers:
            raise _errors.NotImplemented(
                "a bundle has no initializers to replace; use `ingot reweight`"
            )
        try:
            model = self._load(self._path_or_bytes, device=device)
        except Error as error:
            raise translated(error, InvalidArgument) from None
        self._runner, self._signature = Program(model, {}), _signature.of_bundle(model)
        self._provider = CUDA_PROVIDER if model.target.startswith("cuda") else CPU_PROVIDER

    def set_providers(
        self, providers: Providers | None = None, provider_options: ProviderOptions | None = None
    ) -> None:
        """Chooses the device of a bundle. An ONNX file runs on the CPU."""
        wanted = options_by_provider(providers, provider_options)
        if _is_bundle(self._path_or_bytes):
            self._open_bundle(_device_for(wanted))
        self._provider_options = dict(wanted.get(self._provider, {}))
        if (first := next(iter(wanted), self._provider)) != self._provider:
            warnings.warn(f"{first} is not in use: running on {self._provider}", stacklevel=3)

    def get_providers(self) -> list[str]:
        return [self._provider]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {self._provider: {key: str(each) for key, each in self._provider_options.items()}}

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_inputs(self) -> list[NodeArg]:
        return list(self._signature.inputs)

    def get_outputs(self) -> list[NodeArg]:
        return list(self._signature.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return list(self._signature.initializers)

    def get_modelmeta(self) -> ModelMetadata:
        return self._signature.metadata

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._signature.inputs]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._signature.outputs]

    def get_tuning_results(self) -> list[object]:
        return []

    def enable_fallback(self) -> None:
        """Has no effect: a session never moves to another provider by itself."""

    def disable_fallback(self) -> None:
        """Has no effect."""

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_ns if self._profile else 0

    def end_profiling(self) -> str:
        """Writes the trace, and returns its path."""
        profile, self._profile = self._profile, None
        return profile.write() if profile else ""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """An input is an array, a nested list or an OrtValue. A sequence comes back as a list."""
        return self._run(output_names, input_feed, None, run_options)

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return list(
            map(OrtValue, self._run(output_names, input_dict_ort_values, None, run_options))
        )

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._run(functools.partial(self._run, options=run_options))

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread runs the model, and calls back with the outputs or an error's text."""
        inputs = dict(input_feed)

        def work() -> None:
            try:
                outputs, message = self._run(output_names, inputs, None, run_options), ""
            except Exception as error:
                outputs, message = [], str(error) or repr(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work).start()

    def _as_array(self, name: str, value: Any) -> Any:
        if isinstance(value, OrtValue):
            return value.numpy()
        if isinstance(value, list) and (
            element := BY_TENSOR_TYPE.get(self._input_types.get(name, ""))
        ):
            try:
                return np.array(value, element.dtype)
            except (ValueError, TypeError, OverflowError) as error:
                raise InvalidArgument(
                    f"input '{name}' is no {element.tensor_type}: {error}"
                ) from None
        if isinstance(value, np.generic | np.ndarray):
            return np.require(value, requirements="A")
        return value

    def _run(
        self,
        names: Sequence[str] | None,
        inputs: Inputs,
        out: Inputs | None,
        options: RunOptions | None,
    ) -> list[Any]:
        for value in inputs.values():
            if type(value) is not np.ndarray or not value.flags.aligned:
                inputs = {name: self._as_array(name, each) for name, each in inputs.items()}
                break
        cancellation = None if options is None else options._cancellation
        profile = self._profile
        start_ns = time.time_ns() if profile else 0
        try:
            results = self._runner.run(inputs, out or None, cancellation)
        except Error as error:
            if cancellation is not None and cancellation.is_requested:
                raise Fail("the call was stopped, since RunOptions.terminate is set") from None
            raise translated(error, InvalidArgument) from None
        if profile:
            profile.add("model_run", start_ns)
        try:
            return [results[name] for name in names or self._output_names]
        except KeyError as name:
            given = ", ".join(map(repr, self._output_names))
            raise InvalidArgument(f"unknown output {name}: the model gives {given}") from None
