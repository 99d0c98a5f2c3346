"""ONNX Runtime's way of calling a model: `import ingot.onnxruntime as ort`."""

import enum
import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._compile import compile
from ._errors import BadInputError, FailedError
from ._model import Port, load
from ._types import PathLike

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_BUNDLE_MAGIC = b"\x89INGOT\r\n"

_SAVE_A_BUNDLE = "write a bundle with `ingot.compile`, and give the session its path"
_REFUSED_ENTRIES = {
    "ep.context_enable": _SAVE_A_BUNDLE,
    "session.disable_cpu_ep_fallback": "use `ingot.load(bundle, device=0)` to insist on a GPU",
    "session.model_external_initializers_file_folder_path": (
        "put the external data next to the model, and give the session the model's path"
    ),
    "session.set_denormal_as_zero": "its kernels keep denormal numbers, so leave the entry out",
}

_seed: int | None = None

_Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """Any other attribute may be set too. It tunes ONNX Runtime's machinery, and has no effect."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    optimized_model_filepath: str = ""
    _dims: dict[str, int] = field(default_factory=dict)

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dims[name] = size

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Refuses an entry that asks for other results or for a file. The rest have no effect."""
        if key in _REFUSED_ENTRIES and value not in ("", "0"):
            raise BadInputError(f"Ingot cannot honour '{key}': {_REFUSED_ENTRIES[key]}")


@dataclass
class RunOptions:
    """Setting `terminate`, from any thread, ends the calls that have these options."""

    terminate: bool = False

    def _check(self) -> None:
        if self.terminate:
            raise FailedError("the call was stopped, since RunOptions.terminate is set")


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str]


def _numpy_name(type: str) -> str:
    kinds = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint", "bool": "bool"}
    kind = type.rstrip("0123456789")
    return kinds[kind] + type.removeprefix(kind)


def _node_arg(port: Port) -> NodeArg:
    element = {"f32": "float", "f64": "double"}.get(port.type) or _numpy_name(port.type)
    return NodeArg(port.name, f"tensor({element})", list(port.shape))


def _is_bundle(model: PathLike | bytes) -> bool:
    if isinstance(model, bytes):
        return model.startswith(_BUNDLE_MAGIC)
    return os.fspath(model).endswith(".ingot")


def _named_gpu(providers: _Providers, provider_options: Sequence[Mapping[str, Any]]) -> int | None:
    """None for GPU 0, the default, so that the CPU may still stand in for it."""
    pairs = [each for each in providers if not isinstance(each, str)]
    names = [each for each in providers if isinstance(each, str)]
    options = dict([*zip(names, provider_options, strict=False), *pairs])
    return int(options.get(_CUDA, {}).get("device_id", 0)) or None


def get_available_providers() -> list[str]:
    """Those for an ONNX file. A GPU takes a bundle that was compiled for it."""
    return [_CPU]


def set_seed(seed: int) -> None:
    """Makes the random operators of later sessions repeatable."""
    global _seed
    _seed = seed % 2**64


def set_default_logger_severity(severity: int) -> None:
    """Has no effect: Ingot keeps no log."""


class InferenceSession:
    """Compiles an ONNX model for this processor, or loads a bundle."""

    def __init__(
        self,
        path_or_bytes: PathLike | bytes,
        sess_options: SessionOptions | None = None,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        options = self._options = sess_options or SessionOptions()
        if options.optimized_model_filepath:
            raise BadInputError(f"Ingot cannot honour optimized_model_filepath: {_SAVE_A_BUNDLE}")
        wanted = [each if isinstance(each, str) else each[0] for each in providers or []]
        threads = options.intra_op_num_threads
        if _is_bundle(path_or_bytes):
            gpu = _named_gpu(providers or [], provider_options or [])
            device: str | int | None = "cpu" if wanted == [_CPU] else gpu
            self._model = load(path_or_bytes, threads=threads, device=device, seed=_seed)
        else:
            optimize = options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL
            with tempfile.TemporaryDirectory(prefix="ingot-") as scratch:
                bundle = Path(scratch) / "model.ingot"
                compile(path_or_bytes, bundle, dims=options._dims, optimize=optimize)
                self._model = load(bundle, threads=threads, device="cpu", seed=_seed)
        if wanted and wanted[0] != self.get_providers()[0]:
            warnings.warn(f"{wanted[0]} is not in use: running {self._model.target}", stacklevel=2)
        self._types = {port.name: _numpy_name(port.type) for port in self._model.inputs}

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._model.outputs]

    def get_providers(self) -> list[str]:
        return [_CUDA if self._model.target.startswith("cuda") else _CPU]

    def get_session_options(self) -> SessionOptions:
        return self._options

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """As in ONNX Runtime, an input may be a list, or an array that is not contiguous."""
        inputs = dict(input_feed)
        for name, value in inputs.items():
            if isinstance(value, list):
                inputs[name] = np.array(value, self._types.get(name))
            elif isinstance(value, np.ndarray) and not value.flags.c_contiguous:
                inputs[name] = np.ascontiguousarray(value)
        if run_options is not None:
            run_options._check()
        outputs = self._model._run(inputs, None if run_options is None else run_options._check)
        try:
            return [outputs[name] for name in output_names or outputs]
        except KeyError as name:
            given = ", ".join(map(repr, outputs))
            raise BadInputError(f"unknown output {name}: the model gives {given}") from None
