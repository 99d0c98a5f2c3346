"""Makes `import onnxruntime` give the adapter.

The folder _stand_in has a package of that name, and the record by which libraries find its version.
Whoever has the folder first on the module search path gets both.
"""

import sys
from pathlib import Path

from .._errors import FailedError

FOLDER = str(Path(__file__).parent / "_stand_in")


def install() -> None:
    """From now on `import onnxruntime` gives the adapter, here and in multiprocessing's workers."""
    imported = sys.modules.get("onnxruntime")
    if imported is not None and not hasattr(imported, "install"):
        raise FailedError(
            "onnxruntime is imported already; call `install()` before importing any library that "
            "uses it, or start the program with `python -m ingot.onnxruntime`"
        )
    if sys.path[:1] != [FOLDER]:
        sys.path.insert(0, FOLDER)
