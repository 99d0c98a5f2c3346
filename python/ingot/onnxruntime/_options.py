"""The options of a session and of a run."""

import enum
import os
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from .._native import Cancellation
from .._types import PathLike
from . import _errors
from ._values import OrtValue

SAVE_A_BUNDLE = "write a bundle with `ingot.compile`, and give the session its path"
DATA_FOLDER_ENTRY = "session.model_external_initializers_file_folder_path"

_REFUSED_ENTRIES = {
    "ep.context_enable": SAVE_A_BUNDLE,
    "session.disable_cpu_ep_fallback": "use `ingot.load(bundle, device=0)` to insist on a GPU",
    "session.set_denormal_as_zero": "its kernels keep denormal numbers, so leave the entry out",
}


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class OrtExecutionProviderDevicePolicy(enum.IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


def _entry(entries: Mapping[str, str], key: str) -> str:
    if key not in entries:
        raise _errors.Fail(f"the options have no entry '{key}'")
    return entries[key]


def _check_lengths(names: Sequence[str], *others: Sequence[object]) -> None:
    if any(len(each) != len(names) for each in others):
        raise _errors.InvalidArgument("the names and their values differ in number")


class SessionOptions:
    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    optimized_model_filepath: str = ""
    use_per_session_threads: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"

    # These tune ONNX Runtime's machinery, and have no effect.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    inter_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False

    def __init__(self, **attributes: object) -> None:
        self._entries: dict[str, str] = {}
        self._sizes_by_label: dict[str, int] = {}
        self._sizes_by_denotation: dict[str, int] = {}
        self._initializers: dict[str, NDArray[Any]] = {}
        self._data_files: dict[str, bytes] = {}
        self._op_libraries: list[str] = []
        self._providers: list[tuple[str, Mapping[str, Any]]] = []
        vars(self).update(attributes)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._sizes_by_label[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        self._sizes_by_denotation[denotation.lower()] = size

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Refuses an entry that asks for other results or for a file."""
        if key in _REFUSED_ENTRIES and value not in ("", "0"):
            raise _errors.NotImplemented(f"Ingot cannot honour '{key}': {_REFUSED_ENTRIES[key]}")
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_initializer(self, name: str, value: OrtValue) -> None:
        """The session takes this value in place of the model's own."""
        self._initializers[name] = value.numpy()

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        _check_lengths(names, values)
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        """Each buffer stands for the file of external data that the model calls by that name."""
        _check_lengths(names, buffers, lengths)
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._data_files[name] = memoryview(buffer).cast("B")[:length].tobytes()

    def add_provider(self, provider_name: str, provider_options: Mapping[str, Any]) -> None:
        self._providers.append((provider_name, provider_options))

    def has_providers(self) -> bool:
        return bool(self._providers)

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy) -> None:
        """Has no effect: an ONNX file runs on the CPU."""

    def register_custom_ops_library(self, path: str) -> None:
        """Loads nothing. A model that needs one of its operators is refused, by their names."""

    def add_op_library(self, path: PathLike) -> None:
        """Defines operators, as `--op-library` does. ONNX Runtime has no such method."""
        self._op_libraries.append(os.path.abspath(path))


class RunOptions:
    def __init__(self) -> None:
        self._cancellation = Cancellation()
        self._entries: dict[str, str] = {}
        # These have no effect.
        self.log_severity_level = -1
        self.log_verbosity_level = 0
        self.logid = ""
        self.only_execute_path_to_fetches = False

    @property
    def terminate(self) -> bool:
        """Setting this, from any thread, ends the calls that have these options."""
        return self._cancellation.is_requested

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value:
            self._cancellation.request()
        elif self.terminate:
            self._cancellation = Cancellation()

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)
