"""Ingot's adapter, under ONNX Runtime's name.

If ONNX Runtime is installed too, its tools in Python, such as `onnxruntime.quantization`, still
import, and their sessions run on Ingot.
"""

import importlib
import os
import sys

import ingot.onnxruntime as _adapter
from ingot.onnxruntime import *  # noqa: F403

_installed = [
    folder
    for folder in (os.path.join(entry, "onnxruntime") for entry in sys.path)
    if os.path.isdir(os.path.join(folder, "capi"))
]
__path__ = [*_adapter.__path__, *_installed[:1], os.path.dirname(__file__)]
importlib.import_module("onnxruntime.capi")
