"""Devices, memories and execution providers. The adapter's tensors lie in the host's memory."""

import enum
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from . import _errors

CPU_PROVIDER, CUDA_PROVIDER = "CPUExecutionProvider", "CUDAExecutionProvider"

Providers: TypeAlias = Sequence[str | tuple[str, Mapping[str, Any]]]
ProviderOptions: TypeAlias = Sequence[Mapping[str, Any]]


def options_by_provider(
    providers: Providers | None, options: ProviderOptions | None
) -> dict[str, Mapping[str, Any]]:
    """In the order of preference."""
    providers = providers or []
    if isinstance(providers, str) or (options and len(options) != len(providers)):
        raise _errors.InvalidArgument(
            "providers takes a list of names, and provider_options a dict for each of them"
        )
    pairs = zip(providers, options or [{}] * len(providers), strict=True)
    return dict((each, own) if isinstance(each, str) else each for each, own in pairs)


def require_host(device_type: str) -> None:
    if device_type != "cpu":
        raise _errors.NotImplemented(
            f"the adapter has no tensors on the device '{device_type}'; for tensors on a GPU, "
            "use `ingot.load(bundle).run`, which takes them by DLPack"
        )


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtDeviceMemoryType(enum.IntEnum):
    DEFAULT = 0
    HOST_ACCESSIBLE = 5


class OrtMemoryInfoDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    FPGA = 2
    NPU = 3


class OrtDevice(NamedTuple):
    number: int = 0

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> "OrtDevice":
        require_host(ort_device_name)
        return OrtDevice(device_id)

    def device_id(self) -> int:
        return self.number

    def device_type(self) -> int:
        return OrtMemoryInfoDeviceType.CPU

    def device_mem_type(self) -> int:
        return OrtDeviceMemoryType.DEFAULT

    def device_vendor_id(self) -> int:
        return 0


class OrtMemoryInfo(NamedTuple):
    name: str = "Cpu"
    allocator_type: OrtAllocatorType = OrtAllocatorType.ORT_ARENA_ALLOCATOR
    device_id: int = 0
    mem_type: OrtMemType = OrtMemType.DEFAULT


class OrtArenaCfg:
    """Has no effect: Ingot plans a model's memory when it compiles."""

    def __init__(self, *settings: object) -> None:
        pass


def create_and_register_allocator(memory: OrtMemoryInfo, arena: OrtArenaCfg | None) -> None:
    """Has no effect."""


def create_and_register_allocator_v2(
    provider: str, memory: OrtMemoryInfo, options: Mapping[str, str], arena: OrtArenaCfg | None
) -> None:
    """Has no effect."""


def get_available_providers() -> list[str]:
    """Those for an ONNX file. A GPU takes a bundle that was compiled for it."""
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CUDA_PROVIDER, CPU_PROVIDER]


def get_device() -> str:
    return "CPU"
