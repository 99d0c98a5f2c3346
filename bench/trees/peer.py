"""One runtime with a model loaded, which it calls as a Python program would.

python -m bench.trees.peer RUNTIME MODEL ROWS.npy THREADS
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ingot
import ingot.onnxruntime
import numpy as np
import onnxruntime

from bench.harness import contenders

RUNTIMES = ["onnxruntime", "ingot", "adapter"]


def _load(runtime: str, model: Path, inputs: dict[str, Any], threads: int) -> Callable[[], object]:
    if runtime == "ingot":
        loaded = ingot.load(model.with_suffix(".ingot"), threads=threads)
        return lambda: loaded.run(inputs)
    module: Any = onnxruntime if runtime == "onnxruntime" else ingot.onnxruntime
    options = module.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = module.InferenceSession(model, options)
    return lambda: session.run(None, inputs)


if __name__ == "__main__":
    runtime, model, rows, threads = sys.argv[1:]
    contenders.serve(_load(runtime, Path(model), {"X": np.load(rows)}, int(threads)))
