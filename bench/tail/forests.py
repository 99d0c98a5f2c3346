"""The trees of `./dev bench tail`, whose exporters have an environment of their own."""

import os
import subprocess
from pathlib import Path

import numpy as np

from bench.harness.oracle import Arrays
from bench.tail import export

# Each is a case of `./dev bench trees`.
FORESTS = {
    "xgboost": "XGBoost, binary",
    "lightgbm": "LightGBM, binary",
    "boosting": "scikit-learn, 100 trees of depth 3",
    "forest": "Random forest, fully grown",
}
_BATCHES = 1, 32, 1000


def fetch(name: str) -> Path:
    path = export.path_of(name, "converter")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        python = Path(os.environ["TREE_EXPORTERS"], "bin", "python")
        command = [str(python), "-m", "bench.trees.write", FORESTS[name], str(path)]
        subprocess.run(command, capture_output=True, text=True, check=True)
    return path


def samples(name: str) -> list[Arrays]:
    rows = np.load(fetch(name).with_suffix(".npy"))
    return [{"X": rows[:batch]} for batch in _BATCHES]
