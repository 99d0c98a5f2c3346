"""What ONNX Runtime sets or tells for the whole process."""

from .. import _native

# The release whose interface the adapter follows. Libraries choose their code by it.
VERSION = "1.32.0"


class _Settings:
    seed: int | None = None
    threads: int = 0  # For the sessions that do not `use_per_session_threads`.


settings = _Settings()


def set_seed(seed: int) -> None:
    """Makes the random operators of later sessions repeatable."""
    settings.seed = seed % 2**64


def set_global_thread_pool_sizes(intra_op_num_threads: int, inter_op_num_threads: int) -> None:
    settings.threads = intra_op_num_threads


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Ingot {_native.VERSION}, with the interface of ONNX Runtime {VERSION}"


def print_debug_info() -> None:
    print(f"{get_build_info()}, on {_native.host_target()}")


def has_collective_ops() -> bool:
    return False


def _no_effect(*arguments: object, **keywords: object) -> None:
    """Has no effect: the adapter keeps no log, sends no telemetry, and preloads no library."""


disable_telemetry_events = enable_telemetry_events = preload_dlls = _no_effect
set_default_logger_severity = set_default_logger_verbosity = _no_effect
set_default_logger_callback = _no_effect
