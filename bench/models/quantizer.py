"""Writes int8 files with ONNX Runtime's quantizer, as it advises for each kind of model."""

import sys
from collections.abc import Iterable
from pathlib import Path

from onnxruntime import quantization

from bench.harness.oracle import Arrays


class _Calibration:
    def __init__(self, samples: Iterable[Arrays]) -> None:
        self._samples = iter(samples)

    def get_next(self) -> Arrays | None:
        return next(self._samples, None)


def fetch(original: Path, path: Path, calibration: Iterable[Arrays] | None) -> Path:
    """Quantization is static (QDQ) with calibration samples, and dynamic without them.

    The first suits a convolutional network and the second a transformer. In both, the weights have
    a scale for each channel.
    """
    if not path.exists():
        print(f"Quantizing {path}", file=sys.stderr)
        draft = path.with_suffix(".partial.onnx")
        if calibration is None:
            quantization.quantize_dynamic(original, draft, per_channel=True)
        else:
            quantization.quantize_static(
                original, draft, _Calibration(calibration), per_channel=True
            )
        draft.replace(path)
    return path
