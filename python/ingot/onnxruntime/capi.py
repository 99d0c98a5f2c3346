"""ONNX Runtime's inner modules, from which programs take its exceptions. This is all of them."""

import sys

from ingot.onnxruntime import *  # noqa: F403
from ingot.onnxruntime._errors import *  # noqa: F403

for _name in "_pybind_state", "onnxruntime_inference_collection", "onnxruntime_pybind11_state":
    globals()[_name] = sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]
