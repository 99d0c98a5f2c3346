"""Writes one model, and rows for it beside that: `python -m bench.trees.write CASE FILE.onnx`."""

import sys
from pathlib import Path

import numpy as np
import onnx

from bench.trees.exports import BOOSTED, OTHERS, without_maps

if __name__ == "__main__":
    model, rows = (BOOSTED | OTHERS)[sys.argv[1]].export()
    path = Path(sys.argv[2])
    np.save(path.with_suffix(".npy"), rows)
    onnx.save(without_maps(model), path)
