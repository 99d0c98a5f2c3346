"""Lets Ingot use the NVIDIA libraries that come with PyTorch."""

import importlib.util
import os
from pathlib import Path


def environment(*more_folders: str) -> dict[str, str]:
    """cuDNN opens further libraries by name, so the system's loader needs the folders too."""
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or []
    folders = [str(folder) for root in roots for folder in sorted(Path(root).glob("*/lib"))]
    return {
        name: ":".join(filter(None, [os.environ.get(name), *folders, *more_folders]))
        for name in ("INGOT_CUDA_PATH", "LD_LIBRARY_PATH")
    }
