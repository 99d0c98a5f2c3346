"""The environment in which `ingot` runs on the mocks of NVIDIA's driver and libraries.

    ingot.environment |= mocks.environment(tmp_path, kernels=[emulation], cudnn=False)

`./dev bazel build //tests/cuda/mocks` makes them. A mock that sees a rule broken names it on
standard error and ends the process with status 70. These variables steer them:

    INGOT_EMULATED_KERNELS  Shared objects that emulate kernels, with colons between them.
    INGOT_MOCK_GPUS       The architecture of each GPU, with spaces between them. Default: 90.
    INGOT_MOCK_DRIVER     The CUDA version that the driver supports. Default: 13000.
    INGOT_MOCK_MEMORY     The bytes on the device. Default: 8 GiB.
    INGOT_MOCK_FAULT      What goes wrong. In the driver: hang, crash, capture or update. In the
                            libraries: start, plan, call, "captured call" or "dynamic shapes". In
                            NCCL: network.
    INGOT_MOCK_LOG        A file that gets a line for each of: allocate, upload BYTES, wait,
                            kernel cache, update, launch KERNEL,
                            instantiate, replay, plan LIBRARY, call LIBRARY and nccl CALL.
"""

import tempfile
from pathlib import Path

import pytest

BUILT = Path(__file__).resolve().parents[3] / "bazel-bin" / "tests" / "cuda" / "mocks"


def environment(folder, *, kernels=(), gpus=(90,), cublas=13, cudnn=True):
    """Variables to add to the command's. `cublas` is a major version, or None for no cuBLASLt."""
    links = {name: name for name in ("libcuda.so.1", "libnccl.so.2")}
    if cublas:
        links[f"libcublasLt.so.{cublas}"] = "libcublasLt.so.13"
    if cudnn:
        links |= {name: name for name in ("libcudnn.so.9", "libcudnn_graph.so.9")}
    libraries = Path(tempfile.mkdtemp(dir=folder))
    for name, mock in links.items():
        if not (BUILT / mock).exists():
            pytest.exit("run ./dev bazel build //tests/cuda/mocks first", returncode=2)
        (libraries / name).symlink_to(BUILT / mock)

    # A real library that the machine happens to have must not stand in for an absent mock.
    allowed = ("all" if cudnn else "cublaslt") if cublas else ("cudnn" if cudnn else "none")
    return {
        "INGOT_CUDA_PATH": str(libraries),
        "INGOT_CUDA_LIBRARIES": allowed,
        "INGOT_EMULATED_KERNELS": ":".join(map(str, kernels)),
        "INGOT_MOCK_GPUS": " ".join(map(str, gpus)),
        "INGOT_MOCK_LOG": str(libraries / "log"),
    }


def events(variables):
    """What the mocks have logged under those variables."""
    log = Path(variables["INGOT_MOCK_LOG"])
    return log.read_text().splitlines() if log.exists() else []
